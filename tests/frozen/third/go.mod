// The test in tests/release generates gen/, and builds this program in a workspace with the library.
module github.com/sqlock/sqlock/tests/frozen/third

go 1.26.0
