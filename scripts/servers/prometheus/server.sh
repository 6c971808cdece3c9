# Nothing is started: the tests run the programs themselves.
processes=() ports=()

setup() {
	debian prometheus prometheus.service
	# From Debian 13, promtool is a package of its own.
	command -v promtool >/dev/null || debian promtool
}

addresses() {
	! command -v promtool >/dev/null || echo "RESEQ_PROMETHEUS=$(command -v promtool)"
	! command -v prometheus >/dev/null || echo "RESEQ_PROMETHEUS_SERVER=$(command -v prometheus)"
}
