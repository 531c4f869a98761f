// Package currency prints prices and receipts.
package currency

import "fmt"

// Price formats an amount in cents.
func Price(cents int, symbol string) string {
	return fmt.Sprintf("%s%d.%02d", symbol, cents/100, cents%100)
}
