package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sqlock/sqlock/examples/scratch"
)

// MySQLRouter is MySQL's own proxy. No stable release of Debian has it.
var MySQLRouter = Package{
	Name: "mysql-router", programs: []string{"mysqlrouter"}, accepts: says("MySQL Router"),
	folders: []string{"usr/bin"}, debian: []string{"mysql-router"}, unstable: true, command: "sudo apt-get install mysql-router",
}

// StartRouter runs a router in front of a MySQL server. With sharing, another client
// may get a client's session as soon as that is outside a transaction.
func (s *Server) StartRouter(ctx context.Context, program Program, sharing bool) (*Server, error) {
	router := &Server{Server: scratch.Server{Dialect: s.Dialect}, program: program, password: s.password}
	return router.start(ctx, func(router *Server, _ context.Context) error {
		router.Server = s.At(router.Address())
		router.args = []string{"--config", router.path("router.conf")}
		plugins := filepath.Join(program.base(), "lib/mysqlrouter/plugin")
		if _, err := os.Stat(plugins); err != nil { // Only Debian has this subfolder.
			plugins = filepath.Dir(plugins)
		}
		return router.writeFile("router.conf", strings.NewReplacer(
			"PLUGINS", plugins, "FOLDER", router.dir, "DATA", s.path("data"),
			"PORT", fmt.Sprint(router.Port), "SERVER", s.Address(), "SHARING", map[bool]string{false: "0", true: "1"}[sharing],
		).Replace(routerSettings))
	}, nil)
}

// The router borrows the certificate that the server made for itself.
const routerSettings = `[DEFAULT]
plugin_folder = PLUGINS
logging_folder =
runtime_folder = FOLDER
data_folder = FOLDER
client_ssl_cert = DATA/server-cert.pem
client_ssl_key = DATA/server-key.pem
client_ssl_mode = PREFERRED
server_ssl_mode = PREFERRED
[io]
threads = 1
[connection_pool]
max_idle_server_connections = 64
idle_timeout = 600
[routing:only]
bind_address = 127.0.0.1
bind_port = PORT
destinations = SERVER
routing_strategy = first-available
connection_sharing = SHARING
connection_sharing_delay = 0
`
