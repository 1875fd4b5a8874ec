package catalog

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

var (
	mysqlCheckLine  = regexp.MustCompile(`^  CONSTRAINT (` + mysqlName + `) CHECK (\(.*\))(?: /\*.*\*/)?,?$`)
	mysqlParentLine = regexp.MustCompile(`^  CONSTRAINT (?:` + mysqlName + `) FOREIGN KEY \((.*?\)) REFERENCES (?:(` + mysqlQuoted + `)\.)?(` + mysqlName + `) \((.*)`)
	mysqlIndexLine  = regexp.MustCompile(`^  (?:PRIMARY |UNIQUE |FULLTEXT |SPATIAL |VECTOR )?KEY `)
	mysqlGenerated  = regexp.MustCompile(` GENERATED ALWAYS AS (.*)`)
	mysqlOnUpdate   = regexp.MustCompile(` ON UPDATE (\S+?),?(?: |$)`)
	mysqlCharset    = regexp.MustCompile(`(?: CHARACTER SET |CHARSET=)(\w+)`)
	mysqlLabel      = regexp.MustCompile(`'((?:[^']|'')*)'`)
	mysqlType       = regexp.MustCompile(`^\w+(\([\d,]+\))?( unsigned)?( zerofill)?`)
	mysqlEnum       = regexp.MustCompile(`^enum\((?:'(?:[^']|'')*',?)*\)`)
	mysqlColumn     = regexp.MustCompile(`^  (` + mysqlName + `) ([a-z].*)`)
)

const mysqlQuoted = "`(?:[^`]|``)*`" + `|"(?:[^"]|"")*"`

// facts reads the table's definition, since information_schema hides constraints from some accounts.
func (c mysqlReader) facts(ctx context.Context, db engine.Querier, of Names, noTriggers bool) (f facts, err error) {
	visible := true
	if !noTriggers {
		if f, visible, err = c.listTriggers(ctx, db, of); err != nil || f.IsView {
			return f, err
		}
	}
	rows, err := db.Read(ctx, "SHOW CREATE TABLE "+of.Quoted, nil, 1)
	var text string
	if err == nil && len(rows) == 1 {
		err = rows[0].ScanCell(1, &text)
	}
	if f.readMySQL(text); !visible {
		f.Other = "any hidden triggers"
	}
	for i := 0; err == nil && i < len(f.Parents); i++ {
		f.Parents[i].Lockable, err = maySelect(ctx, db, f.Parents[i])
	}
	return f, err
}

func maySelect(ctx context.Context, db engine.Querier, parent parentFacts) (bool, error) {
	query, args := bindNames(`SELECT LOWER(COLUMN_NAME) FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table AND PRIVILEGES LIKE '%select%'`, Names{Schema: parent.Schema, Name: parent.Table})
	rows, err := db.Read(ctx, query, args, record.All)
	return !slices.ContainsFunc(parent.Referenced, func(name string) bool {
		return !slices.ContainsFunc(rows, func(row record.Row) bool { return value.SameCell(row.Cells[0], name) })
	}), err
}

// readMySQL reads the text of SHOW CREATE TABLE, in which the columns come first.
func (f *facts) readMySQL(text string) {
	f.Columns = map[string]columnFacts{}
	_, options, _ := strings.Cut(text, "\n)")
	if lower := strings.ToLower(options); strings.Contains(lower, "partition by") || strings.Contains(lower, "system versioning") {
		f.Other = "the partitions or the history"
	}
	for line := range strings.SplitSeq(text, "\n") {
		if check := mysqlCheckLine.FindStringSubmatch(line); check != nil {
			f.Checks = append(f.Checks, checkFacts{Name: unquoted(check[1]), SQL: check[2]})
		} else if key := mysqlParentLine.FindStringSubmatch(line); key != nil {
			parent := parentFacts{Schema: unquoted(key[2]), Table: unquoted(key[3]), Columns: mysqlNameList(key[1]), Referenced: mysqlNameList(key[4])}
			f.Parents = append(f.Parents, parent)
			f.markColumns(key[1], func(c *columnFacts) { c.Keyed = true })
		} else if kind := mysqlIndexLine.FindString(line); kind != "" {
			_, parts, _ := strings.Cut(line, " (")
			f.markColumns(parts, func(c *columnFacts) {
				c.Keyed = c.Keyed || strings.Contains(kind, "PRIMARY") || strings.Contains(kind, "UNIQUE")
				c.InExpression = c.InExpression || strings.Contains(line, "((") || strings.Contains(line, ",(")
			})
		} else if column := mysqlColumn.FindStringSubmatch(line); column != nil {
			f.readMySQLColumn(column[1], column[2], options)
		} else if strings.HasPrefix(line, "  ") {
			f.Other = "a part that sqlock does not know"
		}
	}
}

func mysqlNameList(text string) []string {
	return keyParts(strings.NewReplacer("`, `", "`,`", `", "`, `","`).Replace(text))
}

var mysqlWord = regexp.MustCompile(mysqlName)

func (f *facts) markColumns(text string, mark func(*columnFacts)) {
	for _, word := range mysqlWord.FindAllString(text, -1) {
		name := strings.ToLower(unquoted(word))
		if c, found := f.Columns[name]; found {
			mark(&c)
			f.Columns[name] = c
		}
	}
}

func (f *facts) readMySQLColumn(printedName, definition, tableOptions string) {
	name, rest := strings.ToLower(unquoted(printedName)), quotedText.ReplaceAllString(definition, "")
	part := func(pattern *regexp.Regexp, text string) string {
		return append(pattern.FindStringSubmatch(text), "", "")[1]
	}
	c := columnFacts{
		SQLType: mysqlType.FindString(definition), Nullable: !strings.Contains(rest, "NOT NULL"),
		Default: part(mysqlDefault, rest), Generated: part(mysqlGenerated, rest), OnUpdate: part(mysqlOnUpdate, rest),
		Unicode: cmp.Or(part(mysqlCharset, rest), part(mysqlCharset, tableOptions)) == "utf8mb4",
	}
	for _, label := range mysqlLabel.FindAllStringSubmatch(mysqlEnum.FindString(definition), -1) {
		if !strings.ContainsAny(label[1], `\?'`) { // These may stand for other characters.
			c.Labels = append(c.Labels, label[1])
		}
	}
	// MariaDB has a column's CHECK on its line, and its JSON is a text with such a CHECK.
	switch _, check, _ := strings.Cut(strings.TrimSuffix(rest, ","), " CHECK "); check {
	case "":
	case "(json_valid(" + printedName + "))":
		c.SQLType = "json text"
	default:
		f.Checks = append(f.Checks, checkFacts{Name: name, SQL: strings.TrimSuffix(definition[strings.LastIndex(definition, " CHECK (")+len(" CHECK "):], ",")})
	}
	f.Columns[name] = c
}

func (mysqlReader) signature(of Names) (string, []any) {
	return bindNames("(SELECT CONCAT(COUNT(*), ' ', COALESCE(SUM(CRC32(CONCAT_WS(' ', TRIGGER_NAME, ACTION_STATEMENT))), 0))"+mysqlOwnTriggers+")", of)
}

var mysqlKinds = map[string]value.Kind{"json": value.SortedJSON, "json text": value.VerbatimJSON}

func (c mysqlReader) storageOf(printed printedType, _ columnFacts) value.Storage {
	const short, long = 255, 65535
	s := value.Storage{Kind: mysqlKinds[printed.name], Moment: printed.name == "timestamp", MaxBytes: long}
	switch s.Form, _ = c.formOf(printed); {
	case strings.HasPrefix(printed.name, "tiny"):
		s.MaxBytes = short
	case printed.name == "varbinary":
		s.MaxBytes = printed.size
	}
	return s
}

func (mysqlReader) asTime(sql string, form value.Form) string {
	if form.Type == value.Date {
		return "CAST(" + sql + " AS DATE)"
	}
	return fmt.Sprintf("CAST(%s AS DATETIME(%d))", sql, form.Scale)
}

func (mysqlReader) fold(name string) string { return strings.ToLower(name) }
