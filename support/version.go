package support

// RunSqlockGenerateToMatchVersion3 ties generated code to this version of the package. If the compiler's error has a name
// like this one, install the sqlock command of the same release as the library, and run `sqlock generate`.
//
// Each generated file names it first, so that its error comes before any other. The functions that open
// a store take one, so that code which does not know of it fails with this name too.
type RunSqlockGenerateToMatchVersion3 struct{}
