//go:build ncruces

package sqlitedriver

import _ "github.com/ncruces/go-sqlite3/driver" // It registers itself.

// Maker is whose driver it is.
const Maker = "ncruces"
