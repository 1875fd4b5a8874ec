package servers

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A package from Debian's unstable suite needs a newer C library than the machine's.
// So it is unpacked with all that it depends on, and is run by that library's own loader.

// unstableOptions returns the options with which apt-get sees only that suite, on the
// machine's own mirror, and no installed package. It keeps its files in work.
func unstableOptions(apt func(...string) (string, error), work string) ([]string, error) {
	mirrors, err := apt("indextargets", "--format", "$(REPO_URI)", "Label: Debian")
	if err != nil {
		return nil, err
	}
	mirror, _, _ := strings.Cut(mirrors, "\n")
	if mirror == "" {
		return nil, errors.ErrUnsupported // The machine runs another distribution.
	}
	sources, status := filepath.Join(work, "sources.list"), filepath.Join(work, "status")
	source := "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] " + mirror + " unstable main\n"
	options := []string{"-o", "Dir::Etc::SourceList=" + sources, "-o", "Dir::Etc::SourceParts=-", "-o", "Dir::State::Status=" + status}
	return options, errors.Join(os.WriteFile(sources, []byte(source), 0o644), os.WriteFile(status, nil, 0o644))
}

// loader returns the loader that was unpacked with the package, if there is one.
func (p Package) loader() string {
	loaders, _ := filepath.Glob(filepath.Join(p.prefix(), "usr/lib/*-linux-*/ld-linux*"))
	if !p.unstable || len(loaders) == 0 {
		return ""
	}
	return loaders[0]
}
