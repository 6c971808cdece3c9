port=13306
processes=(mariadb) ports=("$port")

setup() {
	debian mariadb-server mariadb.service
}

start() {
	local options=(--no-defaults --datadir="$data/data" --user="$(id -un)" --skip-name-resolve)
	[[ -d $data/data ]] || mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal >"$data/mariadb.log" 2>&1 ||
		give_up mariadb "could not be set up"
	launch mariadb /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket=socket
	await mariadb mariadb-admin --no-defaults --host=127.0.0.1 --port="$port" --user=root status
}

addresses() {
	echo "RESEQ_MARIADB='root@tcp(127.0.0.1:$port)/test'"
}
