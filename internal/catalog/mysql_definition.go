package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// A name is quoted as the session's settings say, or not at all.
const mysqlName = "`(?:[^`]|``)*`" + `|"(?:[^"]|"")*"|[^\s(),]+`

var (
	mysqlPlainType  = regexp.MustCompile(`[a-z]+(?:\([\d,]+\))?(?: unsigned)?`)
	mysqlColumnLine = regexp.MustCompile(`^  (` + mysqlName + `) (` + mysqlPlainType.String() + `)(.*)`)
	mysqlKeyLine    = regexp.MustCompile(`^  (?:PRIMARY KEY|UNIQUE KEY (` + mysqlName + `))(?: USING \w+)? \((.*)`)
	mysqlKeyPart    = regexp.MustCompile(`^(` + mysqlName + `)(?:\(\d+\))?(?: DESC)?([,)])`)
	mysqlDefault    = regexp.MustCompile(` DEFAULT (.*?)(?: ON UPDATE | CHECK |$)`)
	mysqlLasting    = regexp.MustCompile(`(?i)^\)(?: /\*.*?\*/| TABLESPACE \S+)* ENGINE=(MyISAM|MRG_MyISAM|Aria|MEMORY|CSV|ARCHIVE|BLACKHOLE|FEDERATED)\b`)
)

// definition reads SHOW CREATE TABLE, which unlike information_schema begins no snapshot.
func (c mysqlReader) definition(ctx context.Context, db engine.Querier, of Names) (d Definition, _ error) {
	rows, err := db.Read(ctx, "SHOW CREATE TABLE "+of.Quoted, nil, 1)
	if err != nil || len(rows) == 0 || len(rows[0].Cells) != 2 { // A view has more.
		return d, err
	}
	var text string
	if err := rows[0].ScanCell(1, &text); err != nil {
		return d, err
	}
	// Some sql_modes leave the engine out.
	if d = readCreateTable(text); !strings.Contains(text, " ENGINE=") && c.server.NamesLastingTable(c.server.Syntax.Quote(of.Name)) {
		d.Lasting = "an engine such as MyISAM"
	}
	return d, nil
}

// A snapshotKeeper is a Querier in a transaction, which has to know of a read that may begin its snapshot.
type snapshotKeeper interface {
	Glance(ctx context.Context, read func() error) error
}

// MariaDB puts a default in quotes unless it is an expression, and MySQL marks an expression in EXTRA.
const mysqlVisibleColumns = `SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT, EXTRA,
	(SELECT TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table)
FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table`

// A view has no such definition, and an account with rights to columns may not see it.
func (c mysqlReader) columnsOnly(ctx context.Context, db engine.Querier, of Names) (_ Definition, err error) {
	var rows []record.Row
	query, args := bindNames(mysqlVisibleColumns, of)
	read := func() (err error) {
		rows, err = db.Read(ctx, query, args, record.All)
		return err
	}
	if keeper, ok := db.(snapshotKeeper); ok && c.server.CatalogFixesSnapshot {
		err = keeper.Glance(ctx, read)
	} else {
		err = read()
	}
	if err != nil || len(rows) == 0 {
		return Definition{}, err
	}
	d := Definition{Columns: map[string]Column{}, HidesKeys: true, fold: strings.ToLower}
	for _, row := range rows {
		var name, sqlType, nullable, initial, extra, kind sql.NullString
		if err := row.Scan(&name, &sqlType, &nullable, &initial, &extra, &kind); err != nil {
			return Definition{}, err
		}
		isExpression := c.server.Dialect.Family == sqltext.MariaDB || strings.Contains(extra.String, "DEFAULT_GENERATED")
		d.isView = kind.String == "VIEW"
		d.Columns[strings.ToLower(name.String)] = Column{
			SQLType: mysqlPlainType.FindString(sqlType.String), Nullable: nullable.String == "YES", ComputesDefault: isExpression && computes(initial.String),
		}
	}
	return d, nil
}

func readCreateTable(text string) Definition {
	d := Definition{Columns: map[string]Column{}, UniqueKeys: map[string]UniqueKey{}, fold: strings.ToLower}
	rowEnd := "\x00" // MariaDB adds this column of a system-versioned table to each key, and it is the same in all current rows.
	for line := range strings.SplitSeq(text, "\n") {
		if lasting := mysqlLasting.FindStringSubmatch(line); lasting != nil {
			d.Lasting = lasting[1]
		} else if key := mysqlKeyLine.FindStringSubmatch(line); key != nil {
			d.UniqueKeys[cmp.Or(unquoted(key[1]), "PRIMARY")] = UniqueKey{Columns: slices.DeleteFunc(keyParts(key[2]), func(name string) bool { return name == rowEnd })}
		} else if column := mysqlColumnLine.FindStringSubmatch(line); column != nil && column[1] != "KEY" && column[1] != "CONSTRAINT" {
			rest := quotedText.ReplaceAllString(column[3], "")
			if strings.Contains(rest, " AS ROW END") {
				rowEnd = strings.ToLower(unquoted(column[1]))
			}
			defaultValue := mysqlDefault.FindStringSubmatch(rest)
			d.Columns[strings.ToLower(unquoted(column[1]))] = Column{
				SQLType: column[2], Nullable: !strings.Contains(rest, "NOT NULL"), ComputesDefault: defaultValue != nil && computes(defaultValue[1]),
			}
		}
	}
	if len(d.Columns) == 0 {
		return Definition{} // It is some other server's dialect.
	}
	return d
}

// keyParts takes what follows the parenthesis of a key.
func keyParts(text string) (names []string) {
	for {
		part := mysqlKeyPart.FindStringSubmatch(text)
		if part == nil {
			return append(names, "")
		}
		if names, text = append(names, strings.ToLower(unquoted(part[1]))), text[len(part[0]):]; part[2] == ")" {
			return names
		}
	}
}

func unquoted(name string) string {
	if !strings.HasPrefix(name, "`") && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
}

var mysqlIntegers = map[string]value.Type{"tinyint": value.Int8, "smallint": value.Int16, "mediumint": value.Int24, "int": value.Int32, "bigint": value.Int64}

func (mysqlReader) formOf(printed printedType) (form value.Form, known bool) {
	switch name, unsigned := strings.CutSuffix(printed.name, " unsigned"); name {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		if form.Type = mysqlIntegers[name]; unsigned {
			form.Type = "u" + form.Type
		}
	case "decimal":
		form = value.Form{Type: value.Decimal, Precision: printed.size, Scale: printed.scale, Unsigned: unsigned}
	case "float":
		form = value.Form{Type: value.Float32, Precision: printed.size, Scale: printed.scale}
	case "double":
		form = value.Form{Precision: printed.size, Scale: printed.scale}
	case "char":
		form = value.Form{Type: value.Char, Size: max(printed.size, 1)}
	case "varchar":
		form = value.Form{Type: value.Text, Size: max(printed.size, 1)}
	case "tinytext", "text", "mediumtext", "longtext":
		form.Type = value.Text
	case "binary":
		form = value.Form{Type: value.Bytes, Size: max(printed.size, 1)}
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		form.Type = value.Bytes
	case "date":
		form.Type = value.Date
	case "datetime", "timestamp":
		form = value.Form{Type: value.Time, Scale: printed.size}
	default:
		return form, false
	}
	return form, true
}

func (mysqlReader) withCast(spec table.ColumnSpec, sqlType string) table.ColumnSpec {
	if digits, isTime := strings.CutPrefix(sqlType, "time"); isTime && spec.Cast != "" && digits == modifiers.FindString(digits) {
		spec.Cast = "TIME" + cmp.Or(digits, "(0)")
	}
	return spec
}
