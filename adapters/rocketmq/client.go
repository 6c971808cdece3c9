package rocketmq

import (
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// newInstanceName is unique, because clients of one name hold each other's queue
// locks, and within a process they share the first one's credentials.
func newInstanceName() string { return fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()) }

// withoutDefaultResolver must be the last option. With no name server, or an empty domain, the
// client would ask a host of its makers' for one. This has it read NAMESRV_ADDR instead.
// The type of the client's options is private, hence the reflection.
func withoutDefaultResolver[Option ~func(*Options), Options any](withResolver func(primitive.NsResolver) Option) Option {
	return func(options *Options) {
		resolver, ok := reflect.TypeAssert[primitive.NsResolver](reflect.ValueOf(options).Elem().FieldByName("Resolver"))
		if !ok || strings.Contains(resolver.Description(), primitive.DEFAULT_NAMESRV_ADDR) {
			withResolver(primitive.NewEnvResolver())(options)
		}
	}
}
