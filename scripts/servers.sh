#!/usr/bin/env bash
# Runs throw-away servers on loopback, for the adapters' tests. Needs Debian.
#
#   scripts/servers.sh up|down|restart|env [NAME...]
#
#   up       install what is missing, start, and return when the server answers
#   restart  stop, and start again with the same data and ports
#   down     stop, and remove the data
#   env      print the addresses of those that are up: eval "$(scripts/servers.sh env)"
#
# NAME is redis, kafka (with kcat), rabbitmq, pulsar, rocketmq, postgres (with PgBouncer), mariadb
# or prometheus, which is only installed: tests run it. With no NAME: all of them, or for restart, all that are up.
# Downloads, data and logs are under ${XDG_CACHE_HOME:-~/.cache}/reseq/servers.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$root/scripts/servers/lib/install.sh"
source "$root/scripts/servers/lib/process.sh"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/reseq/servers
known=(redis kafka rabbitmq pulsar rocketmq postgres mariadb prometheus)

# Each servers/NAME/server.sh sets $processes, in the order of stopping, and $ports. It defines
# setup, start and addresses, which find their own files in $files and keep data in $data,
# or in the folder that $data/outside links to. It may redefine graceful_signal.

graceful_signal() { echo TERM; }

is_up() {
	((${#processes[@]})) || return 1
	local process
	for process in "${processes[@]}"; do
		alive "$process" || return 1
	done
}

stop_all() {
	local process
	for process in "${processes[@]}"; do
		stop "$process" "${1-$(graceful_signal "$process")}"
	done
}

start_all() {
	local wanted began=$SECONDS
	for wanted in "${ports[@]}"; do
		! listens "$wanted" || fail "$name needs port $wanted, which another program has taken"
	done
	# A server that started by halves must not pass for one that is up.
	trap 'stop_all KILL' EXIT
	start
	trap - EXIT
	echo "$name is up after $((SECONDS - began)) s" >&2
}

do_up() {
	! is_up || return 0
	setup
	((${#processes[@]})) || return 0
	do_down
	mkdir -p "$data"
	start_all
}

do_restart() {
	if is_up; then
		stop_all
		start_all
	elif ((named)); then
		fail "$name is not up"
	fi
}

do_down() {
	stop_all KILL
	[[ ! -L $data/outside ]] || rm -rf "$(readlink "$data/outside")"
	rm -rf "$data"
}

do_env() {
	if is_up || ((${#processes[@]} == 0)); then
		addresses | sed 's/^/export /'
	fi
}

action=${1-}
case $action in
up | down | restart | env) shift ;;
-h | --help) usage ;;
*) fail "say up, down, restart or env; see --help" ;;
esac
named=$#
((named)) || set -- "${known[@]}"
for name; do
	[[ $name != *\ * && " ${known[*]} " == *" $name "* ]] || fail "no server $name; use one of: ${known[*]}"
done

mkdir -p "$cache/run"
for name; do
	(
		files=$root/scripts/servers/$name data=$cache/run/$name
		# Callers take turns, so that none sees a server while it starts or stops.
		exec 9>"$data.lock"
		flock 9
		source "$files/server.sh"
		"do_$action"
	)
done
