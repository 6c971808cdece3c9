# Nothing is started: the tests need only the programs.
processes=() ports=()

setup() {
	debian prometheus prometheus.service
	# From Debian 13, promtool is a package of its own.
	command -v promtool >/dev/null || debian promtool
}

addresses() {
	! command -v promtool >/dev/null || echo "RESEQ_PROMETHEUS=$(command -v promtool)"
}
