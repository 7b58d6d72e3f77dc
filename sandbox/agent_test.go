package sandbox

import (
	"strings"
	"testing"

	"ralph/loop"
)

func TestAContainerCannotReportWhatNoAgentDoes(t *testing.T) {
	for line, isValid := range map[string]bool{
		`{"result": {"Ending": {"kind": "finished"}, "Usage": {"input": 5}}}`:             true,
		`{"result": {"Ending": {"kind": "completed"}}}`:                                   false,
		`{"result": {"Ending": {"kind": "finished"}, "Usage": {"cost_usd": -1}}}`:         false,
		`{"result": {"Ending": {"kind": "finished"}, "Usage": {"output": -1}}}`:           false,
		`{"result": {"Ending": {"kind": "finished"}, "Usage": {"input": 9000000000000}}}`: false,
		`{"result": {"Ending": {"kind": "finished"}, "Costliest": {"tokens": -1}}}`:       false,
		`{"event": {"text": "` + strings.Repeat("x", maxAgentMessage) + `"}}`:             false,
		`nonsense`: false,
	} {
		if result, err := readAgent(strings.NewReader(line), nil); (err == nil) != isValid ||
			(result != nil) != isValid {
			t.Errorf("%.80s gave %+v, %v", line, result, err)
		}
	}
}

func TestTheProxysCountStandsAgainstALowerOne(t *testing.T) {
	reported, counted := loop.Usage{Input: 1, Turns: 2}, loop.Usage{Input: 70, Output: 30}
	if got := atLeast(reported, counted); got.Tokens() != 100 || got.Turns != 2 {
		t.Errorf("the usage is %+v", got)
	}
	if got := atLeast(counted, loop.Usage{}); got.Tokens() != 100 {
		t.Errorf("with nothing counted, the usage is %+v", got)
	}
}

func TestAnAgentsCommandLineIsBuiltAnew(t *testing.T) {
	for asked, want := range map[string]string{
		"mcp -C /elsewhere":                 "mcp --",
		"status --json":                     "status --json=true --",
		"complete -- --loop other":          "complete -- --loop other",
		"guardrail add text --trigger when": "guardrail add --trigger=when -- text",
		"mcp --http 127.0.0.1:1":            "",
		"tasks ../list.md":                  "",
		"tasks accept":                      "",
		"tasks --config file":               "",
		"status --all":                      "",
		"resume":                            "",
		"":                                  "",
	} {
		args, err := allowedArgs(strings.Fields(asked))
		if got := strings.Join(args, " "); got != want || (err == nil) != (want != "") {
			t.Errorf("%q became %q, %v; want %q", asked, got, err, want)
		}
	}
}
