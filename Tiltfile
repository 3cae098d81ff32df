# NATS and the five services as local processes, rebuilt on change. It needs Go
# and a POSIX shell, and neither Docker nor Kubernetes.

config.define_string('config', usage='a Barge configuration file')
config.define_string('upstream', usage='the base URL of an OpenAI-compatible server')
config.define_string('port', usage='the port of the gateway; the other services take the next four (default 8080)')
config.define_string('nats-port', usage='the port of NATS (default 4222)')
options = config.parse()
gateway_port = int(options.get('port', '8080'))
nats_port = int(options.get('nats-port', '4222'))
config_files = [os.path.abspath(options['config'])] if 'config' in options else []
config_flags = ['--config=' + file for file in config_files]
upstream_flags = ['--upstream=' + options['upstream']] if 'upstream' in options else []

state = 'barge-data/tilt'
barge = state + '/barge'

def with_secrets(command):
    return '. ./secrets && ' + command

def words(arguments):
    return ' '.join([shlex.quote(argument) for argument in arguments])

# Generated once for each checkout. They never pass through Tilt or its log.
local_resource(
    'secrets',
    cmd='''
        umask 077 && mkdir -p %s && cd %s || exit
        secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \\n'; }
        test -s secrets || echo "export BARGE_API_KEY=barge-$(secret) BARGE_NATS_PASSWORD=nats-$(secret)" >secrets
    ''' % (state, state),
    labels=['support'],
)

local_resource(
    'build',
    # The services watch the binary, so it must be replaced atomically.
    cmd='go build -o %s.new ./cmd/barge && mv %s.new %s' % (barge, barge, barge),
    deps=['api-gateway', 'cmd', 'executor', 'ingest', 'internal', 'notifier', 'scheduler', 'shared', 'go.mod'] +
         [file for file in listdir('.') if file.endswith('.go')],
    ignore=['**/*_test.go', '**/testdata'],
    labels=['support'],
)

local_resource(
    'nats',
    # The version in go.mod, which is the one that Barge embeds.
    cmd='go build -o %s/nats-server github.com/nats-io/nats-server/v2 && cp deploy/nats/server.conf %s' % (state, state),
    serve_cmd=with_secrets('./barge nats-config %s >barge-accounts.conf && exec ./nats-server --config server.conf --port %d' % (
        words(config_flags), nats_port,
    )),
    serve_dir=state,
    deps=['deploy/nats/server.conf'] + config_files,
    resource_deps=['secrets', 'build'],
    readiness_probe=probe(period_secs=2, tcp_socket=tcp_socket_action(nats_port, host='127.0.0.1')),
    labels=['support'],
)

for offset, service in enumerate(['gateway', 'ingest', 'scheduler', 'executor', 'notifier']):
    port = gateway_port + offset
    local_resource(
        service,
        serve_cmd=with_secrets('exec ./barge serve ' + words([
            '--services=' + service,
            '--data=' + service,
            '--listen=127.0.0.1:%d' % port,
            '--nats=nats://127.0.0.1:%d' % nats_port,
        ] + config_flags + upstream_flags)),
        serve_dir=state,
        deps=[barge] + config_files,
        resource_deps=['nats'],
        allow_parallel=True,
        readiness_probe=probe(period_secs=2, timeout_secs=3, http_get=http_get_action(port, host='127.0.0.1', path='/readyz')),
        links=['http://127.0.0.1:%d/%s' % (port, '' if service == 'gateway' else 'metrics')],
        labels=['barge'],
    )
