port=15432 pooled_port=16432
processes=(pgbouncer postgres) ports=("$port" "$pooled_port")

setup() {
	debian postgresql postgresql.service
	debian pgbouncer pgbouncer.service
}

programs() {
	printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1
}

start() {
	# Neither program runs as root, and their user may not enter root's home.
	local as_owner=() cluster
	((EUID)) || as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
	if [[ ! -L $data/outside ]]; then
		ln -s "$(mktemp -d)" "$data/outside"
		((EUID)) || chown postgres: "$data/outside/"
	fi
	cluster=$(readlink "$data/outside")
	[[ -d $cluster/data ]] || (cd / && "${as_owner[@]}" "$(programs)/initdb" --no-sync --username reseq --auth trust \
		--encoding UTF8 --locale C.UTF-8 "$cluster/data" >"$data/postgres.log" 2>&1) || give_up postgres "could not be set up"
	launch postgres "${as_owner[@]}" "$(programs)/postgres" -D "$cluster/data" -h 127.0.0.1 -p "$port" -k '' -N 200
	await postgres "$(programs)/pg_isready" -h 127.0.0.1 -p "$port" -U reseq -d postgres
	cat >"$cluster/pgbouncer.ini" <<-END
		[databases]
		* = host=127.0.0.1 port=$port user=reseq
		[pgbouncer]
		listen_addr = 127.0.0.1
		listen_port = $pooled_port
		unix_socket_dir =
		auth_type = any
		pool_mode = transaction
	END
	launch pgbouncer "${as_owner[@]}" /usr/sbin/pgbouncer "$cluster/pgbouncer.ini"
	await pgbouncer listens "$pooled_port"
}

# At TERM, PostgreSQL would wait for its clients to leave.
graceful_signal() {
	[[ $1 == postgres ]] && echo INT || echo TERM
}

addresses() {
	echo "RESEQ_POSTGRES=postgres://reseq@127.0.0.1:$port/postgres"
	echo "RESEQ_POSTGRES_POOLED=postgres://reseq@127.0.0.1:$pooled_port/postgres"
}
