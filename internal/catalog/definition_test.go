package catalog

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/internal/sqltext"
)

func TestMySQLsDefinitionIsReadWhateverItsQuotes(t *testing.T) {
	const text = `CREATE TABLE <t> (
  <Id> bigint(20) unsigned NOT NULL,
  <note> varchar(9) DEFAULT 'now() NOT NULL' COMMENT 'DEFAULT f(x)',
  <made> datetime(6) NOT NULL DEFAULT current_timestamp(6),
  <seen> timestamp NULL DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP,
  PRIMARY KEY (<Id>,<note>(4) DESC),
  UNIQUE KEY <folded> ((lower(<note>))),
  KEY <plain> (<made>)
) /*!50100 TABLESPACE x */ ENGINE=MyISAM`
	columns := map[string]Column{
		"id": {SQLType: "bigint(20) unsigned"}, "note": {SQLType: "varchar(9)", Nullable: true},
		"made": {SQLType: "datetime(6)", ComputesDefault: true}, "seen": {SQLType: "timestamp", Nullable: true},
	}
	keys := map[string]UniqueKey{"PRIMARY": {Columns: []string{"id", "note"}}, "folded": {Columns: []string{""}}}
	for _, mark := range []string{"`", `"`, ""} {
		d := readCreateTable(strings.NewReplacer("<", mark, ">", mark).Replace(text))
		if !reflect.DeepEqual(d.Columns, columns) || !reflect.DeepEqual(d.UniqueKeys, keys) || d.Lasting != "MyISAM" {
			t.Errorf("with %s: got %+v", mark, d)
		}
	}
}

func TestWhichDefaultsAreComputed(t *testing.T) {
	for expression, want := range map[string]bool{
		"now()": true, "CURRENT_DATE": true, "(now() + '1 day'::interval)": true, "nextval('s'::regclass)": true,
		"'now()'::text": false, "(0)::numeric(9,2)": false, "'a'::character varying": false, "(_utf8mb4'x')": false, "": false,
	} {
		if computes(expression) != want {
			t.Errorf("%s: got %v", expression, !want)
		}
	}
}

func TestOnlyARecentMariaDBShowsTriggersToWriters(t *testing.T) {
	for version, want := range map[string]bool{
		"10.6.25": false, "10.11.15": false, "10.11.16": true, "11.2.6": false, "11.4.9": false, "11.4.10": true, "11.8.6": true, "12.1.2": false, "12.3.1": true,
	} {
		if writersSeeTriggers(sqltext.Dialect{Family: sqltext.MariaDB, Version: sqltext.VersionNumber(version)}) != want {
			t.Errorf("%s: got %v", version, !want)
		}
	}
}
