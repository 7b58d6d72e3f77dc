//go:build unix

package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// routeCase describes how a user has set up a CLI. The value of every API key in a case is "secret".
type routeCase struct {
	backend, env, login, model string
	args                       []string
	// file is relative to the home folder. The project is the folder "p" in the home folder.
	file, content string
	want          string
}

func (c routeCase) route(t *testing.T) (Route, error) {
	t.Helper()
	home := t.TempDir()
	if c.file != "" {
		write(t, filepath.Join(home, c.file), c.content)
	}
	env := map[string]string{"HOME": home}
	for variable := range strings.FieldsSeq(c.env) {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	b, _ := Lookup(c.backend)
	return b.Route(User{
		Getenv: func(name string) string { return env[name] }, Project: filepath.Join(home, "p"),
		Agents: []loop.Agent{{Backend: c.backend, Model: c.model, Args: c.args}, {Backend: "other", Model: "groq/m"}},
		Login:  func() []byte { return []byte(c.login) }, Hide: func(string) string { return "hidden" },
	})
}

const (
	claudeLogin = `{"claudeAiOauth": {"accessToken": "a"}, "mcpOAuth": {"x": {"accessToken": "secret"}}}`
	twoLogins   = `{"anthropic": {"type": "oauth", "access": "a"}, "openrouter": {"type": "api", "key": "secret"}}`
)

func TestARouteHasOnlyWhatTheChosenProviderNeeds(t *testing.T) {
	for _, c := range []routeCase{
		{
			backend: "claude", env: "ANTHROPIC_API_KEY=secret CLAUDE_CODE_OAUTH_TOKEN=secret CLAUDE_CODE_USE_BEDROCK=0",
			login: claudeLogin, want: "ANTHROPIC_API_KEY=hidden key:api.anthropic.com",
		},
		{
			backend: "claude", login: claudeLogin, file: ".claude/settings.json",
			content: `{"env": {"ANTHROPIC_BASE_URL": "http://lan.test", "ANTHROPIC_AUTH_TOKEN": "secret"}}`,
			want:    "ANTHROPIC_BASE_URL=http://lan.test ANTHROPIC_AUTH_TOKEN=hidden key:lan.test",
		},
		{backend: "claude", login: claudeLogin, want: `api.anthropic.com {"claudeAiOauth":{"accessToken":"a"}}`},
		{backend: "claude", login: `{"mcpOAuth": {}}`},
		{
			backend: "claude", env: "ANTHROPIC_AUTH_TOKEN=sk-ant-oat1",
			want: "ANTHROPIC_AUTH_TOKEN=sk-ant-oat1 api.anthropic.com",
		},
		{
			backend: "codex", login: `{"OPENAI_API_KEY": "secret"}`,
			want: `key:api.openai.com {"OPENAI_API_KEY":"hidden","auth_mode":"apikey"}`,
		},
		{backend: "codex", login: `{"OPENAI_API_KEY": "secret", "tokens": {}}`, want: `chatgpt.com {"tokens":{}}`},
		{
			backend: "copilot", env: "COPILOT_PROVIDER_API_KEY=secret", login: "// Managed.\n" +
				`{"copilotTokens": {}, "other": 1}`,
			want: `api.githubcopilot.com {"copilotTokens":{}}`,
		},
		{
			backend: "gemini", file: ".gemini/.env", content: "export GEMINI_API_KEY='secret' # mine\n",
			want: `GEMINI_API_KEY=hidden key:generativelanguage.googleapis.com "gemini-api-key"`,
		},
		{
			backend: "gemini", login: `{"access_token": "a"}`,
			want: `cloudcode-pa.googleapis.com {"access_token":"a"} "oauth-personal"`,
		},
		{
			backend: "pi", env: "OPENAI_API_KEY=secret GEMINI_API_KEY=secret",
			want: "GEMINI_API_KEY=hidden OPENAI_API_KEY=hidden " +
				"key:generativelanguage.googleapis.com key:api.openai.com",
		},
		{
			backend: "pi", env: "OPENAI_API_KEY=secret", login: twoLogins,
			file: ".pi/agent/settings.json", content: `{"defaultProvider": "anthropic"}`,
			want: `api.anthropic.com {"anthropic":{"type":"oauth","access":"a"}} "anthropic"`,
		},
		{backend: "pi", env: "OPENAI_API_KEY=secret", model: "google/m"},
		{
			backend: "opencode", login: twoLogins, model: "openrouter/anthropic/m",
			want: `key:openrouter.ai {"openrouter":{"key":"hidden","type":"api"}} ["openrouter"]`,
		},
		{backend: "opencode", want: "[]"},
		{
			backend: "amp", login: `{"apiKey@https://ampcode.com/": "secret"}`,
			want: "AMP_API_KEY=hidden key:ampcode.com",
		},
		{
			backend: "cursor", login: `{"accessToken": "a", "apiKey": "secret"}`,
			want: `api2.cursor.sh {"accessToken":"a"}`,
		},
	} {
		route, err := c.route(t)
		parts := slices.Clone(route.Env)
		for _, key := range route.Keys {
			if key.Secret == "secret" {
				parts = append(parts, "key:"+key.URL.Host)
			}
		}
		parts = append(parts, route.Hosts[:min(len(route.Hosts), 1)]...)
		parts = append(parts, string(route.Login))
		if len(route.Entries) > 0 {
			parts = append(parts, string(route.Trim([]byte(c.login))))
		}
		for _, choice := range route.Choices {
			parts = append(parts, choice.Value)
		}
		if got := strings.Join(strings.Fields(strings.Join(parts, " ")), " "); got != c.want || err != nil {
			t.Errorf("%+v\ngot %s, %v", c, got, err)
		}
	}
}

func TestAProviderThatASandboxCannotUseIsRefusedByName(t *testing.T) {
	const codexFile, azure = ".codex/config.toml", `model_provider = "azure"`
	for _, c := range []routeCase{
		{backend: "claude", env: "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_API_KEY=secret", want: "Amazon Bedrock"},
		{
			backend: "claude", file: ".claude/settings.json", content: `{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}`,
			want: "Vertex",
		},
		{backend: "claude", args: []string{"--settings", `{"env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}}`}, want: "Foundry"},
		{
			backend: "claude", file: "p/.claude/settings.local.json",
			content: `{"env": {"ANTHROPIC_BASE_URL": "https://a.test"}}`,
			want:    "settings.local.json",
		},
		{
			backend: "claude", login: claudeLogin, file: ".claude/settings.json", content: `{"apiKeyHelper": "x"}`,
			want: "apiKeyHelper",
		},
		{backend: "claude", env: "ANTHROPIC_BASE_URL=https://me:secret@a.test", want: "a login in it"},
		{backend: "amp", env: "AMP_URL=:::", want: "not http"},
		{backend: "codex", env: "CODEX_API_KEY=secret", file: codexFile, content: azure, want: "provider azure"},
		{
			backend: "codex", args: []string{"-p", "work"}, file: codexFile, content: "[profiles.work]\n" + azure,
			want: "provider azure",
		},
		{backend: "codex", args: []string{"-c", azure}, want: "provider azure"},
		{backend: "codex", args: []string{"--oss"}, want: "--oss"},
		{backend: "codex", file: codexFile, content: `openai_base_url = "https://a.test"`, want: "openai_base_url"},
		{backend: "copilot", file: ".copilot/providers.json", content: `{"providers": []}`, want: "providers.json"},
		{backend: "gemini", env: "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_API_KEY=secret", want: "Vertex"},
		{
			backend: "gemini", file: ".gemini/settings.json",
			content: `{"security": {"auth": {"selectedType": "vertex-ai"}}}`,
			want:    "Vertex",
		},
		{backend: "pi", env: "ANTHROPIC_API_KEY=secret", model: "amazon-bedrock/m", want: "amazon-bedrock"},
		{
			backend: "pi", env: "ANTHROPIC_API_KEY=secret", file: ".pi/agent/models.json",
			content: `{"providers": {"anthropic": {"baseUrl": "https://a.test"}}}`, want: "custom provider anthropic",
		},
		{backend: "pi", login: twoLogins, want: "anthropic and openrouter"},
		{backend: "pi", login: `{"openai": {"type": "api_key", "key": "!pass show secret"}}`, want: "from a command"},
		{
			backend: "opencode", env: "OPENAI_API_KEY=secret", file: ".config/opencode/opencode.jsonc",
			content: `{"model": "ollama/m", /* local */}`, want: "provider ollama",
		},
	} {
		route, err := c.route(t)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "secret") ||
			route.HasCredential() {
			t.Errorf("%+v\ngot %+v, %v", c, route, err)
		}
	}
}
