package check

import (
	"context"
	"fmt"
	"go/version"
	"os/exec"
	"runtime"
	"strings"
)

// ourGo is the version of the language that this program can parse and type-check.
var ourGo = version.Lang(runtime.Version())

func isLaterThanOurs(goVersion string) bool {
	return ourGo != "" && version.Compare(version.Lang(goVersion), ourGo) > 0
}

// newerGo returns advice if the project's go command is of a later release, since that may be why its code did not load.
func newerGo(ctx context.Context) error {
	printed, _ := exec.CommandContext(ctx, "go", "env", "GOVERSION").Output() // Its failure has been reported already.
	if theirs := strings.TrimSpace(string(printed)); isLaterThanOurs(theirs) {
		return fmt.Errorf("sqlock was built with %s; if the code compiles with %s, install sqlock again with that Go", ourGo, theirs)
	}
	return nil
}
