package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
)

// post sends m to the webhook. It never returns an error of net/http, because those quote the URL, which is a secret.
func post(ctx context.Context, to config.Notify, m message) error {
	body, header := encode(format(to), m)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Webhook, bytes.NewReader(body))
	if err != nil {
		return webhookError("its URL is not valid")
	}
	request.Header = header
	request.Close = true

	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return webhookError("it did not answer in time")
	case errors.As(err, new(*net.DNSError)):
		return webhookError("its host name does not resolve")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return webhookError("its certificate is not trusted")
	default:
		return webhookError("it cannot be reached")
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return webhookError(fmt.Sprintf("it answered with status %d", response.StatusCode))
	}
	return nil
}

func webhookError(why string) error {
	return loop.Problemf("the webhook was not notified: %s", why).Fix("check %s", config.KeyWebhook)
}

// format returns the format in which messages are sent to the webhook. Unless the user has chosen a format, it is
// guessed from the host name in the webhook's URL.
func format(to config.Notify) config.WebhookFormat {
	address, err := url.Parse(to.Webhook)
	if err != nil || to.Format != config.FormatAuto {
		return to.Format
	}
	switch host := strings.ToLower(address.Hostname()); {
	case host == "hooks.slack.com":
		return config.FormatSlack
	case strings.HasPrefix(host, "ntfy."):
		return config.FormatNtfy
	}
	return config.FormatJSON
}

func encode(format config.WebhookFormat, m message) ([]byte, http.Header) {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"ralph"}}
	var body []byte // Errors of json.Marshal are ignored below, because strings, numbers and times always encode.
	switch format {
	case config.FormatNtfy:
		body = []byte(m.Text)
		header.Set("Content-Type", "text/plain; charset=utf-8")
		header.Set("Title", mime.BEncoding.Encode("utf-8", m.Title))
		if m.isUrgent() {
			header.Set("Priority", "high")
		}
	case config.FormatSlack:
		body, _ = json.Marshal(struct {
			Text   string `json:"text"`
			Markup bool   `json:"mrkdwn"`
		}{Text: escapeMarkup(m.Title + "\n" + m.Text)})
	default:
		body, _ = json.Marshal(m)
	}
	return body, header
}

// escapeMarkup keeps text from being read as a Slack mention or link, or as markup in a desktop notification.
func escapeMarkup(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}
