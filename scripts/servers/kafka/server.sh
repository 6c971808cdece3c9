port=19092 controller_port=19093
processes=(kafka) ports=("$port" "$controller_port")

setup() {
	debian kcat
	maven
}

configure() {
	cat "$files/server.properties" - <<-END
		listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
		advertised.listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
		controller.quorum.voters=1@127.0.0.1:$controller_port
	END
}

answers() {
	local metadata
	metadata=$(kcat -b "127.0.0.1:$port" -L -m 2) &&
		[[ $metadata == *"broker 1 at"* && $metadata != *"leader -1"* ]]
}

start() {
	if [[ ! -d $data/topics ]]; then
		configure >"$data/server.properties"
		(cd "$data" && java -XX:TieredStopAtLevel=1 -cp "$(jar_folder)/*" kafka.tools.StorageTool format \
			--cluster-id reseq-test-cluster-00A --config server.properties) >>"$data/kafka.log" 2>&1 ||
			give_up kafka "could not format its storage"
	fi
	launch_java kafka 512m kafka.Kafka server.properties
	await kafka listens "$port"
	await kafka answers
}

addresses() {
	echo "RESEQ_KAFKA=127.0.0.1:$port"
}
