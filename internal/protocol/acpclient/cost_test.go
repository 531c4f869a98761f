package acpclient

import "testing"

func TestACostIsUnknownIfTheLastUsageHasNone(t *testing.T) {
	const without = `{"update":{"sessionUpdate":"usage_update","used":2,"size":9}}`
	const with = `{"update":{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":2,"currency":"USD"}}}`
	var c connection
	c.update([]byte(without))
	c.update([]byte(with))
	if got := c.meter.take(); got == nil || *got != 2 {
		t.Errorf("a cost that came last is %v", got)
	}
	c.update([]byte(with))
	c.update([]byte(without))
	if got := c.meter.take(); got != nil {
		t.Errorf("a part, %v, counts as the whole", *got)
	}
}
