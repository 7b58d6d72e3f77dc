package loop

// HostUse records how much a sandbox has sent to one host, or why the sandbox was not allowed to reach that host.
type HostUse struct {
	// Host is HOST:PORT, or a name that was only looked up.
	Host string `json:"host"`
	// Sent is the number of bytes that the sandbox has sent to the host.
	Sent int64 `json:"sent_bytes"`
	// Counted is the amount, in bytes, that this traffic has used up of the limit on what a loop may send to package
	// hosts.
	Counted int64 `json:"counted_bytes,omitempty"`
	// Refused says why the host was refused. Allow is the flag that would allow it, if there is one.
	Refused string `json:"refused,omitempty"`
	Allow   string `json:"allow,omitempty"`
}
