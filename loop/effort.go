package loop

import "time"

// Effort is the time that ralph has spent between the turns of its agents. With several workers, it is the sum over all
// workers.
type Effort struct {
	// Steps is the whole time spent on judging turns and checking trees. It includes the time of the critic, and the
	// times in the other fields of Effort.
	Steps time.Duration `json:"steps_ns,omitempty"`
	// Gates covers the runs of the gates that judge a tree. Proof covers the extra runs, such as those on the old code,
	// that look for proof of a claim.
	Gates Runs `json:"gates,omitzero"`
	Proof Runs `json:"proof,omitzero"`
	// Queue is how long claims have waited for one another.
	Queue time.Duration `json:"queue_ns,omitempty"`
}

// Runs says how many times gates have run, and how long those runs took in total.
type Runs struct {
	Count int           `json:"count"`
	Wall  time.Duration `json:"wall_ns"`
}

// Plus adds two efforts.
func (e Effort) Plus(more Effort) Effort {
	return Effort{e.Steps + more.Steps, e.Gates.plus(more.Gates), e.Proof.plus(more.Proof), e.Queue + more.Queue}
}

func (r Runs) plus(more Runs) Runs { return Runs{r.Count + more.Count, r.Wall + more.Wall} }
