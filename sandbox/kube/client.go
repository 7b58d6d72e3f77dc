package kube

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl knows this way to log in too
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"ralph/loop"
	"ralph/loop/config"
)

// requestTimeout limits each call that is not a stream.
const requestTimeout = 20 * time.Second

// client calls the Kubernetes API for one namespace. It registers only the types that ralph needs, because client-go's
// generated clients bring in every API group, and would double the size of the program.
type client struct {
	config    *rest.Config
	namespace string

	core, batch, networking, authorization *rest.RESTClient
}

// silenceLog keeps client-go from logging to the terminal. It sets the logger only once, because the logger must not be
// replaced while a client is using it.
var silenceLog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// connect finds the cluster as kubectl does. It makes no call yet.
func connect(settings config.Kubernetes, getenv func(string) string) (*client, error) {
	silenceLog()
	files := filepath.SplitList(getenv("KUBECONFIG"))
	if len(files) == 0 {
		files = []string{filepath.Join(cmp.Or(getenv("HOME"), getenv("USERPROFILE")), ".kube", "config")}
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: settings.Context}
	overrides.Context.Namespace = settings.Namespace
	// If no kubeconfig file exists, the loader uses the service account of the pod that ralph runs in.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{Precedence: files}, overrides)
	c := &client{}
	var err error
	if c.config, err = loader.ClientConfig(); err == nil {
		c.namespace, _, err = loader.Namespace()
	}
	switch named := strings.Join(files, " or "); {
	case clientcmd.IsEmptyConfig(err):
		return nil, loop.Problemf("no cluster is chosen in %s", named).
			Fix("set KUBECONFIG, or choose one with `kubectl config use-context`")
	case err != nil:
		return nil, loop.Problemf("read the kubeconfig %s: %v", named, err).
			Fix("compare `kubectl config get-contexts` with `context` under [sandbox.kubernetes]")
	}
	return c, c.makeGroups()
}

func (c *client) makeGroups() error {
	c.config.QPS, c.config.UserAgent, c.config.WarningHandler = -1, "ralph", rest.NoWarnings{}
	transport, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return loop.Problemf("use the login for %s: %v", c.config.Host, err).Fix("check it with `kubectl version`")
	}
	scheme := runtime.NewScheme()
	group := func(path string, version schema.GroupVersion, types ...runtime.Object) *rest.RESTClient {
		scheme.AddKnownTypes(version, types...)
		metav1.AddToGroupVersion(scheme, version)
		own := *c.config
		own.APIPath, own.GroupVersion = path, &version
		own.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		made, failure := rest.RESTClientForConfigAndClient(&own, transport)
		err = cmp.Or(err, failure)
		return made
	}
	c.core = group("/api", corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}, &corev1.EventList{})
	c.batch = group("/apis", batchv1.SchemeGroupVersion, &batchv1.Job{}, &batchv1.JobList{})
	c.networking = group("/apis", networkingv1.SchemeGroupVersion,
		&networkingv1.NetworkPolicy{}, &networkingv1.NetworkPolicyList{})
	c.authorization = group("/apis", authorizationv1.SchemeGroupVersion, &authorizationv1.SelfSubjectAccessReview{})
	return err
}

func (c *client) pods(verb string) *rest.Request { return c.request(c.core, verb, "pods") }
func (c *client) jobs(verb string) *rest.Request { return c.request(c.batch, verb, "jobs") }
func (c *client) policies(verb string) *rest.Request {
	return c.request(c.networking, verb, "networkpolicies")
}

func (c *client) request(group *rest.RESTClient, verb, resource string) *rest.Request {
	return group.Verb(verb).Namespace(c.namespace).Resource(resource).Timeout(requestTimeout)
}

// mergePatch gives a request a JSON merge patch as its body.
func mergePatch(request *rest.Request, patch string) *rest.Request {
	return request.SetHeader("Content-Type", "application/merge-patch+json").Body([]byte(patch))
}

// remove deletes the object that a request names, with all that it owns. It does not wait for the node, and succeeds if
// the object is already gone.
func remove(ctx context.Context, request *rest.Request) error {
	err := request.Param("gracePeriodSeconds", "0").Param("propagationPolicy", "Background").Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *client) removePod(ctx context.Context, name string) error {
	return remove(ctx, c.pods(http.MethodDelete).Name(name))
}

// mayPass reports whether an error may be temporary, because it comes from the network or from a busy cluster. The same
// request may then succeed later.
func mayPass(err error) bool {
	refusal, isAnswer := errors.AsType[*apierrors.StatusError](err)
	return !isAnswer || refusal.ErrStatus.Code >= 500 || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

const seeRole = "`ralph doctor --engine kubernetes` prints the Role that ralph needs"

// explain turns the error of a failed API call into a [loop.Problem] that suggests a fix. The parameter `doing` says
// what the call was for, as in "make a pod". If err is nil or a cancellation, explain returns it unchanged.
func (c *client) explain(doing string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	fix := "correct the settings under [sandbox.kubernetes]"
	switch text := err.Error(); {
	case apierrors.IsUnauthorized(err):
		fix = "log in to the cluster again"
	case strings.Contains(text, "is forbidden: User "):
		fix = seeRole
	case apierrors.IsNotFound(err) && strings.HasPrefix(text, "namespaces "):
		fix = "make it with `kubectl create namespace " + c.namespace + "`, or name another under [sandbox.kubernetes]"
	case strings.Contains(text, "failed quota"):
		fix = "name those under [sandbox.kubernetes.resources]"
	case mayPass(err):
		fix = "check the cluster with `kubectl version`"
	}
	return loop.Problemf("%s in the namespace %s of %s: %v", doing, c.namespace, c.config.Host, err).Fix("%s", fix)
}

// pause waits for the duration d. It reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
