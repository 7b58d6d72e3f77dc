package sandbox

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/control"
)

func runningLoop() loop.State {
	contract := loop.Contract{Agents: []loop.Agent{{Backend: "claude"}}, Limits: loop.Limits{Time: time.Hour, Iterations: 2, CostUSD: 5, Tokens: 1000}, Sandboxed: true}
	return loop.State{}.Apply(loop.Event{At: time.Now(), Started: &loop.Start{ID: "id", Contract: contract}})
}

// decodeAll folds every message of a stream into the state of a running loop.
func decodeAll(t *testing.T, stream []byte) (loop.State, error) {
	t.Helper()
	s := runningLoop()
	for d := newDecoder(bytes.NewReader(stream)); ; {
		m, err := d.next(func() (loop.State, error) { return s, nil })
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return s, err
		case m.Parcel != nil:
			for _, e := range m.Parcel.Events {
				s = s.Apply(e)
			}
		case m.Log != nil && !filepath.IsLocal(m.Log.Name), m.Agent != nil && m.Agent.Worker != 0:
			t.Errorf("let through %+v %+v", m.Log, m.Agent)
		}
	}
}

func parcelOf(events string) string { return `{"Parcel":{"events":[` + events + "]}}\n" }

const beganEvent = `{"began":{"seq":1,"iteration":1,"task":"@prompt"}},`

func relayCases() map[string]bool {
	return map[string]bool{
		parcelOf(beganEvent + `{"ran":{"usage":{"cost_usd":1}}},{"judged":{"outcome":"accepted"}},{"ended":{"status":"completed"}}`): true,
		parcelOf(`{"resumed":{"limits":{"iterations":0},"restarted":true}}`):                                                         true,
		parcelOf(`{"requested":"stop","why":"it was asked"}`):                                                                        true,
		`{"Agent":{"Event":{"kind":"text"}}}` + "\n" + `{"Log":{"Name":"0001-gate-1.log","Data":"eA=="}}` + "\n" + `{"Parcel":{"ev`:  true,

		parcelOf(`{"started":{"id":"other"}}`):                     false,
		parcelOf(`{"began":{"worker":3}}`):                         false,
		parcelOf(`{"noted":{"text":"x"},"paused":true}`):           false,
		parcelOf(`{"why":"x"}`):                                    false,
		parcelOf(`{"ended":{"status":"running"}}`):                 false,
		parcelOf(`{"rolled_back":{}}`):                             false,
		parcelOf(beganEvent + `{"ran":{"usage":{"cost_usd":-5}}}`): false,
		`{"Agent":{"Worker":-1}}`:                                  false,
		`{"Log":{"Name":"../../../ralph.toml"}}`:                   false,
		`{"Log":{"Name":"activity.log"}}`:                          false,
		`{"Log":{"Name":"rejected/.git/config"}}`:                  false,
		`{"Log":{"Name":"1.log","Offset":-1}}`:                     false,
		"text\n{}\n":                                               false,
	}
}

func TestDecoderRefusesWhatNoRunnerSends(t *testing.T) {
	for stream, valid := range relayCases() {
		if s, err := decodeAll(t, []byte(stream)); (err == nil) != valid || s.Contract.Limits.Time != time.Hour {
			t.Errorf("%s: %v, limits %+v", stream, err, s.Contract.Limits)
		}
	}
	if _, err := decodeAll(t, []byte(`{"Agent":{"Event":{"text":"`+strings.Repeat("x", maxAgentMessage)+`"}}}`)); err == nil {
		t.Error("a huge message was taken")
	}
}

func TestTheHostBeginsNoTurnPastALimit(t *testing.T) {
	turn := func(usage string) string { return beganEvent + `{"ran":{"usage":` + usage + `}},{"judged":{}},` }
	for events, want := range map[string]string{
		turn(`{"cost_usd":4}`):               "",
		turn(`{"cost_usd":5}`):               "reached the cost limit of $5",
		turn(`{"cost_usd":1,"output":1000}`): "reached the limit of 1000 tokens",
		turn(`{}`) + turn(`{}`):              "reached the limit of 2 iterations",

		`{"at":"2999-01-01T00:00:00Z","noted":{}},`: "",
	} {
		s, err := decodeAll(t, []byte(parcelOf(events+strings.TrimSuffix(beganEvent, ","))))
		if (err == nil) != (want == "") || err != nil && control.EndOf(err) != (loop.End{Status: loop.StatusLimit, Reason: want}) || s.Elapsed > time.Hour {
			t.Errorf("%s: %v, after %s", events, err, s.Elapsed)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for stream := range relayCases() {
		f.Add([]byte(stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		s, _ := decodeAll(t, stream)
		if s.ID != "id" || s.Contract.Limits != runningLoop().Contract.Limits || s.Usage.Cost() < 0 || s.Usage.Tokens() < 0 {
			t.Errorf("the sandbox made the state %+v", s)
		}
	})
}
