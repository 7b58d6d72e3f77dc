package loop

// HostUse is a sandbox's traffic with one host, or its refusal for one reason.
type HostUse struct {
	// Host is HOST:PORT, or a name that was only looked up.
	Host string `json:"host"`
	// Sent is the bytes that went to the host.
	Sent int64 `json:"sent_bytes"`
	// Counted is how much of that counts against what a loop may send to package hosts.
	Counted int64 `json:"counted_bytes,omitempty"`
	// Refused says why it was refused, and Allow is the flag that would allow it, if there is one.
	Refused string `json:"refused,omitempty"`
	Allow   string `json:"allow,omitempty"`
}
