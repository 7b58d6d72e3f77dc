package sandbox

import "context"

// AskApproval has the user agree to what a loop's containers would ask of the host. It starts none.
func (s *Sandbox) AskApproval(ctx context.Context) error { return s.driver.Check(ctx) }
