# Prints the addresses that the package managers are configured with, their own defaults included.
# It runs in the project's folder, and asks all the tools at once. What is not an address is ignored.
set +e
cd "$1" 2>/dev/null
exec 2>/dev/null </dev/null
export COREPACK_ENABLE_NETWORK=0 GOTOOLCHAIN=local NO_UPDATE_NOTIFIER=1 npm_config_update_notifier=false

# Each line is written whole, so that those of two tools do not mix.
whole() { while read -r line || [ -n "$line" ]; do echo "$line"; done; }
settings() { cat "$@" | sed 's/^[[:space:]]*#.*//'; }

{ npm config get registry; npm config list | grep '^[^;]*:registry'; } | whole &
{ pnpm config get registry; pnpm config list | grep '^[^;]*:registry'; } | whole &
{ yarn config get registry; yarn config get npmRegistryServer; } | whole &
{ go env GOPROXY; go env GOSUMDB | sed -n 's|^\([^ +]*\.[^ +]*\)[^ ]*$|https://\1|p; s|.* ||p'; } | whole &
for python in python3 python; do
	"$python" -c '
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
indexes = [options.index_url] + options.extra_index_urls + options.find_links
print("\n".join(indexes))
if any(PyPI.netloc in index for index in indexes):
    print("https://" + PyPI.file_storage_domain)
' && break
done | whole &
uv pip list --show-settings | whole &
{ gem sources; settings Gemfile | grep '^source'; } | whole &
composer config --no-plugins repositories | sed 's|\\/|/|g' | whole &
dotnet nuget list source --format short | whole &
# shellcheck disable=SC2016 # apt expands it
apt-get indextargets --no-release-info --format '$(URI)' | whole &
{
	env | grep -E '^(UV_(DEFAULT_|EXTRA_)?INDEX[A-Z_]*|CARGO_REGISTRIES_[A-Z_]*_INDEX)='
	for cargo in .cargo "${CARGO_HOME:-$HOME/.cargo}"; do
		settings "$cargo/config.toml" "$cargo/config" | grep -E '(index|registry) *='
	done
	settings .yarnrc.yml | grep npmRegistryServer
	settings /etc/apk/repositories
	settings /etc/yum.repos.d/*.repo | grep -E '^(baseurl|metalink|mirrorlist)'
	settings "$HOME/.m2/settings.xml" .mvn/settings.xml | grep -o '<url>[^<]*'
} | whole
wait
