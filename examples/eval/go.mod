// This file keeps the tasks out of muster's own module.
module tasks

go 1.22
