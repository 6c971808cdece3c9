# Starts, watches and stops a server's processes. Each has a .pid and a .log file in $data.

# identity PID prints the id and start time of a running process, since ids are used again.
identity() {
	local stat fields
	stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
	read -ra fields <<<"${stat##*) }"
	# A dead first thread looks like a zombie while the other threads still hold files and ports.
	[[ ${fields[0]} != Z ]] || ((fields[17] > 1)) || return 1
	echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

alive() {
	[[ -s $data/$1.pid ]] || return 1
	local record
	record=$(<"$data/$1.pid")
	[[ $(identity "${record%% *}") == "$record" ]]
}

# launch PROCESS COMMAND... runs it in a session of its own. It inherits no descriptor, which
# would keep the caller's pipe open or lock held for as long as the server lives.
launch() {
	local process=$1 descriptor
	shift
	(
		cd "$data"
		for descriptor in /proc/"$BASHPID"/fd/*; do
			descriptor=${descriptor##*/}
			((descriptor <= 2)) || exec {descriptor}>&-
		done
		exec setsid "$@"
	) </dev/null >>"$data/$process.log" 2>&1 &
	identity $! >"$data/$process.pid" || give_up "$process" "ended"
	disown
}

# launch_java PROCESS HEAP ARGUMENT... favours a quick start and a quiet idle over peak speed.
launch_java() {
	local process=$1 heap=$2
	shift 2
	# With a hosts file of its own, Java asks no name server.
	echo "127.0.0.1 localhost $HOSTNAME" >"$data/hosts"
	launch "$process" java -Xmx"$heap" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
		-XX:+ExitOnOutOfMemoryError -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$data" -Duser.home="$data" \
		-Djdk.net.hosts.file="$data/hosts" -Dlog4j2.configurationFile="$root/scripts/servers/lib/log4j2.properties" \
		-cp "$data/classes:$(jar_folder)/*" "$@"
}

give_up() {
	tail -n 20 "$data/$1.log" >&2
	fail "$name $2 while starting; see $data/$1.log"
}

# await PROCESS CHECK... returns when the check passes.
await() {
	local process=$1 deadline=$((SECONDS + 180))
	shift
	until "$@" >/dev/null 2>&1; do
		alive "$process" || give_up "$process" "ended"
		((SECONDS < deadline)) || give_up "$process" "gave no answer in 180 s"
		sleep 0.2
	done
}

listens() {
	(: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# stop PROCESS SIGNAL returns when it has ended. After a minute, it is killed.
stop() {
	local pid deadline=$((SECONDS + 60))
	alive "$1" || return 0
	read -r pid _ <"$data/$1.pid"
	kill -s "$2" "$pid" 2>/dev/null || true
	while alive "$1"; do
		if ((SECONDS > deadline)); then
			echo "$name did not stop in 60 s; killing it" >&2
			kill -s KILL "$pid"
			deadline=$((SECONDS + 60))
		fi
		sleep 0.1
	done
}
