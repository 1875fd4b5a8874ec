//go:build !ncruces && !mattn

// Package sqlitedriver registers one of SQLite's drivers. The build tags ncruces and mattn choose the others, which share a name.
package sqlitedriver

import _ "modernc.org/sqlite" // It registers itself.

// Maker is whose driver it is.
const Maker = "modernc"
