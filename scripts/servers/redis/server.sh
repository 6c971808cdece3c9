port=16379
processes=(redis) ports=("$port")

setup() {
	debian redis-server redis-server.service
}

answers() {
	[[ $(redis-cli -h 127.0.0.1 -p "$port" ping) == PONG ]]
}

start() {
	# Redis writes to its log before it replies, so the end of the process loses nothing.
	launch redis redis-server --bind 127.0.0.1 --port "$port" --dir "$data" --appendonly yes --save ''
	await redis answers
}

addresses() {
	echo "RESEQ_REDIS=127.0.0.1:$port"
}
