package devcontainer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"ralph/loop"
)

// These are the keys that a Compose file may use. Each list has the keys that ralph honours, and then those that it
// ignores. Any other key is refused.
const (
	serviceKeys = `build cap_add cap_drop command configs container_name cpus depends_on deploy devices dns entrypoint
		env_file environment expose extra_hosts group_add healthcheck hostname image init ipc links mem_limit
		memswap_limit network_mode networks pid pids_limit platform ports privileged profiles read_only secrets
		security_opt shm_size sysctls tmpfs tty ulimits user userns_mode volumes working_dir

		annotations attach cpu_shares develop labels logging mem_reservation pull_policy restart stdin_open
		stop_grace_period stop_signal`
	buildKeys = `args cache_from context dockerfile dockerfile_inline extra_hosts network no_cache target

		cache_to labels provenance pull sbom tags`
	deployKeys  = `resources labels mode restart_policy`
	networkKeys = `aliases priority gw_priority`
	volumeKeys  = `external name labels`
)

// checkKeys returns an error that names the first key of a service that ralph does not support.
func checkKeys(service types.ServiceConfig) error {
	unknown := slices.Concat(
		unknownKeys("", service, serviceKeys),
		unknownKeys("build.", service.Build, buildKeys),
		unknownKeys("deploy.", service.Deploy, deployKeys))
	for _, name := range slices.Sorted(maps.Keys(service.Networks)) {
		unknown = append(unknown, unknownKeys("networks."+name+".", service.Networks[name], networkKeys)...)
	}
	if deploy := service.Deploy; deploy != nil && deploy.Resources.Reservations != nil {
		reserved := deploy.Resources.Reservations
		unknown = append(unknown, unknownKeys("deploy.resources.reservations.", reserved, "cpus memory")...)
	}
	for key, value := range map[string]string{"ipc": service.Ipc, "pid": service.Pid} {
		if strings.Contains(value, ":") {
			unknown = append(unknown, key+": "+value)
		}
	}
	if strings.HasPrefix(service.NetworkMode, types.ContainerPrefix) {
		unknown = append(unknown, "network_mode: "+service.NetworkMode)
	}
	if len(unknown) > 0 {
		return unsupported(unknown[0])
	}
	return nil
}

// unknownKeys returns the keys that are set in `value`, which is one of compose-go's structs, and that are missing from
// the space-separated list `known`. Each returned key begins with `prefix`.
func unknownKeys[T any](prefix string, value T, known string) (unknown []string) {
	var keys map[string]json.RawMessage
	// The structs were decoded from plain data, so they always encode.
	data, _ := json.Marshal(value)
	_ = json.Unmarshal(data, &keys)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		isSet := !slices.Contains([]string{"null", "{}", "false"}, string(keys[key]))
		if isSet && !slices.Contains(strings.Fields(known), key) {
			unknown = append(unknown, prefix+key)
		}
	}
	return unknown
}

func unsupported(key string) error {
	return loop.Problemf("%s is not supported", key).Fix("remove it, or leave the service out of runServices")
}
