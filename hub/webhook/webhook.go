// Package webhook sends messages that are signed as Standard Webhooks.
package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const deliveryTimeout = 15 * time.Second

// courier follows no redirect, which would take a signed message where no admin sent it.
var courier = &http.Client{
	Timeout:       deliveryTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Endpoint is where messages go, and what signs them. Both are secret.
type Endpoint struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// NewEndpoint gives an address a secret of its own.
func NewEndpoint(address string) Endpoint {
	return Endpoint{URL: address, Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
}

// Post sends one signed message. Its error never holds the URL.
func (e Endpoint) Post(ctx context.Context, id string, body []byte) error {
	signer, err := webhooks.NewWebhook(e.Secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, signErr := signer.Sign(id, now, body)
	request, requestErr := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err := errors.Join(signErr, requestErr); err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Assay")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	response, err := courier.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // Its own text repeats the URL.
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
