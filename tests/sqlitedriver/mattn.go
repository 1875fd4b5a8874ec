//go:build mattn

package sqlitedriver

import _ "github.com/mattn/go-sqlite3" // It registers itself.

// Maker is whose driver it is.
const Maker = "mattn"
