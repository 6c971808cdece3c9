# The broker also opens its port minus two, the "VIP channel".
port=19876 broker_port=19911
processes=(broker namesrv) ports=("$port" "$broker_port" $((broker_port - 2)))

setup() {
	maven
}

configure() {
	# With the scan on, the name server keeps calling itself on the machine's outer address.
	printf '%s\n' bindAddress=127.0.0.1 scanAvailableNameSrv=false "listenPort=$port" >"$data/namesrv.conf"
	cat "$files/broker.conf" - >"$data/broker.conf" <<-END
		listenPort=$broker_port
		namesrvAddr=127.0.0.1:$port
	END
	mkdir -p "$data/classes/META-INF/service"
	echo NoReplication >"$data/classes/META-INF/service/org.apache.rocketmq.store.ha.HAService"
	javac -proc:none -cp "$(jar_folder)/*" -d "$data/classes" "$files/NoReplication.java"
}

# boot PROCESS HEAP CLASS [JAVA_FLAG...]
boot() {
	local process=$1 heap=$2 class=$3
	shift 3
	# An earlier start has left its own line of success.
	: >"$data/$process.log"
	launch_java "$process" "$heap" -Drocketmq.home.dir="$data" "$@" "$class" -c "$process.conf"
	await "$process" grep -q 'boot success' "$data/$process.log"
}

start() {
	[[ -d $data/classes ]] || configure
	boot namesrv 128m org.apache.rocketmq.namesrv.NamesrvStartup
	# A dead consumer's queue locks end after 6 s, so clients must renew theirs more often than that.
	boot broker 512m org.apache.rocketmq.broker.BrokerStartup \
		-Drocketmq.broker.rebalance.lockMaxLiveTime=6000 \
		--add-opens java.base/java.nio=ALL-UNNAMED --add-opens java.base/jdk.internal.ref=ALL-UNNAMED \
		--add-opens java.base/sun.nio.ch=ALL-UNNAMED
}

addresses() {
	echo "RESEQ_ROCKETMQ=127.0.0.1:$port"
	echo "RESEQ_ROCKETMQ_BROKER=127.0.0.1:$broker_port"
	echo "RESEQ_ROCKETMQ_JARS=$(jar_folder)"
}
