package stores

import (
	"errors"
	"testing"

	"example.com/stores/account"
	"example.com/stores/coupon"
	"example.com/stores/customer"
	"example.com/stores/fault"
	"example.com/stores/invoice"
	"example.com/stores/order"
	"example.com/stores/payment"
	"example.com/stores/product"
	"example.com/stores/refund"
	"example.com/stores/shipment"
	"example.com/stores/warehouse"
)

func check[T any](t *testing.T, name string, find func(int) (*T, error)) {
	if found, err := find(1); found == nil || err != nil {
		t.Errorf("%s 1: got %v, %v", name, found, err)
	}
	if found, err := find(7); found != nil || !errors.Is(err, fault.ErrNotFound) || err.Error() != name+" 7: not found" {
		t.Errorf("%s 7: got %v, %v", name, found, err)
	}
}

func TestFind(t *testing.T) {
	check(t, "account", account.Store{1: {}}.Find)
	check(t, "coupon", coupon.Store{1: {}}.Find)
	check(t, "customer", customer.Store{1: {}}.Find)
	check(t, "invoice", invoice.Store{1: {}}.Find)
	check(t, "order", order.Store{1: {}}.Find)
	check(t, "payment", payment.Store{1: {}}.Find)
	check(t, "product", product.Store{1: {}}.Find)
	check(t, "refund", refund.Store{1: {}}.Find)
	check(t, "shipment", shipment.Store{1: {}}.Find)
	check(t, "warehouse", warehouse.Store{1: {}}.Find)
}
