port=15673 cluster_port=15674 epmd_port=15675
processes=(rabbitmq epmd) ports=("$port" "$cluster_port" "$epmd_port")

setup() {
	local units=(rabbitmq-server.service)
	installed erlang-base || units+=(epmd.socket epmd.service)
	debian rabbitmq-server "${units[@]}"
}

start() {
	echo '[rabbitmq_consistent_hash_exchange].' >"$data/enabled_plugins"
	cat >"$data/rabbitmq.conf" <<-END
		listeners.tcp.1 = 127.0.0.1:$port
		distribution.listener.interface = 127.0.0.1
	END
	launch epmd epmd -address 127.0.0.1 -port "$epmd_port"
	await epmd listens "$epmd_port"
	# The command on the PATH changes user and folders; this one does not. RUNNING_UNDER_SYSTEMD
	# makes it become the Erlang process, so that the recorded id is the broker's own.
	launch rabbitmq env HOME="$data" RUNNING_UNDER_SYSTEMD=true \
		ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT="$epmd_port" ERL_INETRC="$files/inetrc" \
		ERL_FLAGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}' \
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none' \
		RABBITMQ_NODENAME=reseq@localhost RABBITMQ_DIST_PORT="$cluster_port" \
		RABBITMQ_CONF_ENV_FILE="$data/none.conf" RABBITMQ_ADVANCED_CONFIG_FILE="$files/advanced.config" \
		RABBITMQ_CONFIG_FILE="$data/rabbitmq.conf" RABBITMQ_CONFIG_FILES="$data/none.d" \
		RABBITMQ_ENABLED_PLUGINS_FILE="$data/enabled_plugins" \
		RABBITMQ_MNESIA_BASE="$data/mnesia" RABBITMQ_LOG_BASE="$data" RABBITMQ_LOGS=- \
		/usr/lib/rabbitmq/bin/rabbitmq-server
	# It listens only after it has recovered its queues and started its plugins.
	await rabbitmq listens "$port"
}

addresses() {
	echo "RESEQ_RABBITMQ=amqp://guest:guest@127.0.0.1:$port/"
}
