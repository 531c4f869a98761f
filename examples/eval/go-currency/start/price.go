// Package currency prints prices and receipts.
package currency

import "fmt"

// Price formats an amount in cents.
func Price(cents int) string {
	return fmt.Sprintf("$%d.%02d", cents/100, cents%100)
}
