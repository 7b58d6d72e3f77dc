package modelserver

import (
	"encoding/base64"
	"path/filepath"
)

// ExpireLogin gives the backend's CLI a made-up login that has expired. Call it instead of [Home.Connect]. The CLI will
// ask its maker's real service to refresh the login, so the test must run the CLI with no network.
func (h *Home) ExpireLogin(backend string) {
	h.t.Helper()
	h.requireCLI(backend)
	const oauth = `{"type":"oauth","access":"dummy","refresh":"dummy","expires":1000}`
	switch backend {
	case "claude":
		h.Write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"dummy","refreshToken":"dummy",`+
			`"expiresAt":1000,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`)
	case "codex":
		encode := base64.RawURLEncoding.EncodeToString
		token := encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(`{"exp":1000}`)) + ".dummy"
		h.Write(".codex/auth.json", fill(`{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z","tokens":`+
			`{"id_token":%s,"access_token":%s,"refresh_token":"dummy","account_id":"dummy"}}`, token, token))
	case "gemini":
		h.Write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"oauth-personal"}}}`)
		h.Write(".gemini/oauth_creds.json", `{"access_token":"dummy","refresh_token":"dummy","expiry_date":1000}`)
	case "copilot":
		h.Set("COPILOT_GITHUB_TOKEN=github_pat_dummy", "XDG_CACHE_HOME="+filepath.Join(Cache(), "xdg"))
	case "pi":
		h.Write(".pi/agent/settings.json", `{`+piRetry+`}`)
		h.Write(".pi/agent/auth.json", `{"anthropic":`+oauth+`}`)
	case "opencode":
		h.Write(".local/share/opencode/auth.json", `{"openai":`+oauth+`}`)
	default:
		h.t.Fatalf("no login for %s", backend)
	}
}
