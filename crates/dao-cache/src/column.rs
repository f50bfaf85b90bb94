//! The values that selects are grouped by, as the database holds them.

use sqlx::{Row, mysql::MySqlRow};

/// What a grouping column holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Integer(i128),
    Text(String),
}

/// A type whose values can name a group. A write reads its groups from the table, so both must spell a value alike.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a `by` column",
    note = "use an integer, text or bool; for a newtype or enum implement `dao_cache::Column`; or leave `by` out"
)]
pub trait Column {
    /// The value as the column holds it.
    fn cell(&self) -> Cell;
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Column for $integer {
            fn cell(&self) -> Cell {
                Cell::Integer((*self).into())
            }
        }
    )+};
}

integers!(bool, u8, u16, u32, u64, i8, i16, i32, i64);

impl Column for str {
    fn cell(&self) -> Cell {
        Cell::Text(self.into())
    }
}

impl Column for String {
    fn cell(&self) -> Cell {
        self.as_str().cell()
    }
}

impl<T: Column> Column for Option<T> {
    fn cell(&self) -> Cell {
        self.as_ref().map_or(Cell::Null, T::cell)
    }
}

impl<T: Column + ?Sized> Column for &T {
    fn cell(&self) -> Cell {
        T::cell(self)
    }
}

/// The values that pick the rows of a write: one, or a list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot pick the rows of a write",
    note = "give a value that implements `dao_cache::Column`, or a slice or `Vec` of them"
)]
pub trait Cells {
    fn cells(&self) -> Vec<Cell>;
}

impl<T: Column> Cells for T {
    fn cells(&self) -> Vec<Cell> {
        vec![self.cell()]
    }
}

impl<T: Column> Cells for &[T] {
    fn cells(&self) -> Vec<Cell> {
        self.iter().map(T::cell).collect()
    }
}

impl<T: Column> Cells for Vec<T> {
    fn cells(&self) -> Vec<Cell> {
        self.as_slice().cells()
    }
}

impl Cell {
    /// Fails for a column that is neither an integer nor text.
    pub(crate) fn read(row: &MySqlRow, index: usize) -> sqlx::Result<Self> {
        let unsigned = row.try_get::<Option<u64>, _>(index).map(|value| value.cell());
        let integer = unsigned.or_else(|_| row.try_get::<Option<i64>, _>(index).map(|value| value.cell()));
        integer.or_else(|_| row.try_get::<Option<&str>, _>(index).map(|value| value.cell()))
    }
}
