port=16650 admin_port=16651 bookie_port=16652
processes=(pulsar) ports=("$port" "$admin_port" "$bookie_port")

setup() {
	debian curl
	maven
}

# The default namespace is made after the ports open.
answers() {
	curl --fail --silent --noproxy '*' --max-time 10 \
		"http://127.0.0.1:$admin_port/admin/v2/namespaces/public/default" &&
		curl --fail --silent --noproxy '*' --max-time 10 "http://127.0.0.1:$admin_port/admin/v2/brokers/ready"
}

start() {
	cat "$files/standalone.conf" - >"$data/standalone.conf" <<-END
		brokerServicePort=$port
		webServicePort=$admin_port
	END
	local package opens=()
	for package in java.io java.lang java.nio java.util.zip jdk.internal.misc jdk.internal.platform sun.net sun.nio.ch; do
		opens+=(--add-opens "java.base/$package=ALL-UNNAMED")
	done
	# The modules leave out jdk.naming.dns, with which the bookie would ask a name server about itself.
	launch_java pulsar 512m -XX:MaxDirectMemorySize=512m "${opens[@]}" \
		--limit-modules java.se,jdk.unsupported,jdk.management,jdk.httpserver,jdk.net,jdk.crypto.ec \
		--add-opens java.management/sun.management=ALL-UNNAMED \
		--add-opens jdk.management/com.sun.management.internal=ALL-UNNAMED \
		org.apache.pulsar.PulsarStandaloneStarter --config standalone.conf --advertised-address 127.0.0.1 \
		--bookkeeper-port "$bookie_port" --no-functions-worker --no-stream-storage
	await pulsar answers
}

addresses() {
	echo "RESEQ_PULSAR=pulsar://127.0.0.1:$port"
	echo "RESEQ_PULSAR_ADMIN=http://127.0.0.1:$admin_port"
}
