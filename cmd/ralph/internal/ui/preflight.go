package ui

// Preflight describes a loop that is about to start: its settings, and any warnings.
type Preflight struct {
	Rows     []Row
	Warnings []string
}

// Row is one setting of a [Preflight], and where its value came from. A row with no Label continues the row before
// it.
type Row struct{ Label, Value, Origin string }

// Preflight prints p, and a blank line.
func (s *Screen) Preflight(p Preflight) {
	look := s.Look()
	fields := make([]field, len(p.Rows))
	for i, row := range p.Rows {
		fields[i] = field{label: row.Label, value: row.Value, remark: row.Origin}
	}
	lines := look.fields(fields)
	for _, warning := range p.Warnings {
		lines = append(lines, look.warning(warning)...)
	}
	s.print(append(lines, "")...)
}
