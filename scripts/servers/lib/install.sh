# Installs Debian packages and Maven artifacts.

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# debian PACKAGE [UNIT...] installs a missing package. Its services start neither now nor at boot.
debian() (
	package=$1 policy=/usr/sbin/policy-rc.d
	shift
	! installed "$package" || return 0
	echo "installing $package" >&2
	exec 8>"$cache/apt.lock"
	flock 8
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
	fi
	{
		as_root apt-get update &&
			as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$package"
	} >"$cache/apt.log" 2>&1 || fail "cannot install $package: $(tail "$cache/apt.log")"
	if (($#)) && command -v systemctl >/dev/null; then
		as_root systemctl --quiet disable "$@" >>"$cache/apt.log" 2>&1 || fail "cannot disable $*; see $cache/apt.log"
	fi
)

# jar_folder changes with the server's pom.xml, so that an edit fetches again.
jar_folder() {
	echo "$cache/$name-$(sha256sum <"$files/pom.xml" | cut -c -12)"
}

# maven fetches what the server's pom.xml names.
maven() {
	command -v javac >/dev/null || debian default-jdk-headless
	local jars
	jars=$(jar_folder)
	[[ ! -d $jars ]] || return 0
	command -v mvn >/dev/null || debian maven
	echo "fetching $name" >&2
	rm -rf "$jars.part"
	mkdir "$jars.part"
	cp "$files/pom.xml" "$jars.part"
	mvn --batch-mode --quiet --strict-checksums --file "$jars.part/pom.xml" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$jars.part" >"$cache/$name.log" 2>&1 ||
		fail "cannot fetch $name: $(head -n 5 "$cache/$name.log")"
	mv "$jars.part" "$jars"
}
