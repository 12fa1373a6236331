//! Panics with a joined message during constant evaluation, where `format!` is not available.

const CAPACITY: usize = 1024;

#[track_caller]
pub(super) const fn fail(mut parts: &[&str]) -> ! {
    let mut buffer = [0; CAPACITY];
    let mut length = 0;
    while let [part, rest @ ..] = parts
        && length + part.len() <= CAPACITY
    {
        let (_, free) = buffer.split_at_mut(length);
        let (place, _) = free.split_at_mut(part.len());
        place.copy_from_slice(part.as_bytes());
        length += part.len();
        parts = rest;
    }
    match str::from_utf8(buffer.split_at(length).0) {
        Ok(message) => panic!("{}", message),
        Err(_) => unreachable!(),
    }
}
