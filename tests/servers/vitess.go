package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/examples/scratch"
)

const vitessModule = "vitess.io/vitess@v0.24.4"

// Keyspace is the one keyspace of a Vitess.
const Keyspace = "shop"

// Shards are the databases in which MySQL keeps the keyspace.
var Shards = []string{"low", "high"}

// BuildVitess compiles vtcombo, which has all of Vitess in one process. The first time, that takes minutes.
func BuildVitess(ctx context.Context) (Program, error) {
	program := Program{Path: filepath.Join(Cache(), "vitess", "vtcombo"), Version: vitessModule}
	var printed []byte
	run := func(args ...string) (err error) {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir, command.Env = os.TempDir(), append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
		if printed, err = command.CombinedOutput(); err != nil {
			return fmt.Errorf("building Vitess: %w\n%s", err, tail(printed))
		}
		return nil
	}
	if err := run("mod", "download", vitessModule); err != nil {
		return program, err
	}
	if err := run("list", "-m", "-f", "{{.Dir}}", vitessModule); err != nil {
		return program, err
	}
	// go install refuses a module that excludes a version, so it is built in its own folder.
	return program, run("-C", strings.TrimSpace(string(printed)), "build", "-o", program.Path, "./go/cmd/vtcombo")
}

// StartVitess runs two shards in front of a MySQL server. Each has these tables, which are sharded as vschema says.
func (s *Server) StartVitess(ctx context.Context, program Program, tables, vschema string) (*Server, error) {
	for _, shard := range Shards {
		if err := s.Run(ctx, fmt.Sprintf("CREATE DATABASE %s; USE %[1]s; %s", shard, tables)); err != nil {
			return nil, err
		}
	}
	statusPort, err := FreePort()
	if err != nil {
		return nil, err
	}
	gate := &Server{Server: scratch.Server{Dialect: s.Dialect}, program: program, password: s.password}
	return gate.start(ctx, func(gate *Server, _ context.Context) error {
		gate.DSN = s.At(gate.Address()).DSN + Keyspace
		gate.program.env = []string{"VTDATAROOT=" + gate.dir}
		gate.args = []string{
			"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(statusPort), "--tablet-hostname=127.0.0.1",
			"--mysql-server-bind-address=127.0.0.1", "--mysql-server-port=" + strconv.Itoa(gate.Port),
			"--mysql-auth-server-impl=none", // vtcombo has no other.
			"--db-socket=" + s.path("socket"), "--db-charset=utf8mb4", "--mycnf-server-id=1", "--schema-dir=" + gate.dir, "--tablet-types-to-wait=PRIMARY",
			fmt.Sprintf(`--proto-topo=keyspaces: {name: %q, replica_count: 1, shards: {name: "-80", db_name_override: %q}, shards: {name: "80-", db_name_override: %q}}`,
				Keyspace, Shards[0], Shards[1]),
		}
		for _, role := range []string{"app", "dba", "allprivs", "filtered", "repl"} {
			gate.args = append(gate.args, "--db-"+role+"-user=root", "--db-"+role+"-password="+s.password)
		}
		if err := os.Mkdir(gate.path(Keyspace), 0o755); err != nil {
			return err
		}
		return gate.writeFile(filepath.Join(Keyspace, "vschema.json"), vschema)
	}, nil)
}
