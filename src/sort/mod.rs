//! Puts cells into order within a memory budget.
