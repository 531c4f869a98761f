package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
)

// This file carries the user's orders to the process that holds a run. They travel as files in the
// run's folder, which no sandbox can write, and a file goes only once its order is in the journal.

// OrderPoll is how often each side looks for the other's files. A user does not notice that delay.
const OrderPoll = 50 * time.Millisecond

// ErrEnded says that a run ended before it answered an order.
var ErrEnded = errors.New("the run has ended")

// An Order is a message or a stop, for one agent or the whole run.
type Order struct {
	// Key is unique, and sorts orders by age.
	Key   string `json:"-"`
	Agent string `json:"agent,omitempty"`
	Text  string `json:"text,omitempty"`
	Stop  bool   `json:"stop,omitempty"`
}

func (r Run) ordersDir() string { return filepath.Join(r.Dir, "orders") }

func (r Run) orderFile(key string) string { return filepath.Join(r.ordersDir(), key+".json") }

func (r Run) refusalFile(key string) string { return filepath.Join(r.ordersDir(), key+".refused") }

// Send leaves an order, and waits for the run to take or refuse it. It returns the order's key.
// A process that is killed may have journaled that key although the error is [ErrEnded].
func (r Run) Send(ctx context.Context, o Order) (key string, err error) {
	key = fmt.Sprintf("%d-%d", time.Now().UnixNano(), os.Getpid())
	if err := os.MkdirAll(r.ordersDir(), 0o700); err != nil {
		return key, err
	}
	if err := wholefile.WriteJSON(r.orderFile(key), o); err != nil {
		return key, err
	}
	defer func() {
		_ = os.Remove(r.orderFile(key)) // it must not surprise a later resume
		_ = os.Remove(r.refusalFile(key))
	}()
	for {
		alive := r.Alive() // asked first, since a run may answer and then end
		if !ondisk.Exists(r.orderFile(key)) {
			break
		}
		if !alive {
			return key, ErrEnded
		}
		select {
		case <-time.After(OrderPoll):
		case <-ctx.Done():
			return key, ctx.Err()
		}
	}
	if refusal, err := os.ReadFile(r.refusalFile(key)); err == nil {
		return key, errors.New(string(refusal))
	}
	return key, nil
}

// Orders returns those that wait, oldest first.
func (r Run) Orders() (orders []Order) {
	entries, _ := os.ReadDir(r.ordersDir()) // no folder, no orders
	for _, entry := range entries {
		key, isOrder := strings.CutSuffix(entry.Name(), ".json")
		data, err := os.ReadFile(r.orderFile(key))
		o := Order{Key: key}
		if isOrder && err == nil && json.Unmarshal(data, &o) == nil { // its sender may have withdrawn it
			orders = append(orders, o)
		}
	}
	return orders
}

// Answer tells the sender of an order that it was taken, or with a refusal that it was not.
func (r Run) Answer(o Order, refusal error) error {
	if refusal != nil {
		if err := wholefile.WriteBytes(r.refusalFile(o.Key), []byte(refusal.Error())); err != nil {
			return err
		}
	}
	return os.RemoveAll(r.orderFile(o.Key))
}
