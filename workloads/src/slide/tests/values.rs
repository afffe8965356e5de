use super::*;

fn expected(fixtures: &Fixtures, path: &Path) -> Vec<u32> {
    let bytes = fs::read(fixtures.path(&format!("{}.rgb", path.file_name().unwrap().display())));
    bytes.unwrap().as_chunks().0.iter().map(|&value| u32::from_le_bytes(value)).collect()
}

#[test]
fn labels_are_read_as_stored_in_any_whole_number_type() {
    let fixtures = Fixtures::new("labels");
    for path in fixtures.slides() {
        let file = LabelFile::open(&path).unwrap();
        let expected = Image::new(file.dimensions(), expected(&fixtures, &path)[..].into());
        assert!(file.read(file.dimensions().into()).unwrap() == expected, "{path:?}");
        let window = Rect { x: 40, y: 30, width: 61, height: 9 };
        let part = Image::from_fn(window.dimensions(), |x, y| expected.get(x + 40, y + 30));
        assert!(file.read(window).unwrap() == part, "{path:?}");
    }
}

#[test]
fn grey_is_read_as_stored_and_never_as_colours() {
    let fixtures = Fixtures::new("grey");
    for path in fixtures.slides() {
        let slide = Slide::open(&path).unwrap();
        let bits = if path.file_stem() == Some("16".as_ref()) { 16 } else { 8 };
        assert_eq!(slide.grey_bits().unwrap(), bits);
        let levels = slide.read_grey(slide.dimensions().into()).unwrap();
        assert!(levels.pixels() == expected(&fixtures, &path), "{path:?}");
        assert_says(read_all(&path).unwrap_err(), &path, "grey");
    }
}

#[test]
fn what_cannot_be_labels_or_grey_is_refused() {
    let fixtures = Fixtures::new("bad_values");
    for (name, words) in [
        ("colours.png", "one channel"),
        ("pages.tif", "one page"),
        ("lossy.jpg", "JPEG is not supported; save the labels"),
        ("lossy.tif", "JPEG 2000 is not supported; save the labels"),
        ("negative.tif", "not a whole number from 0"),
        ("fraction.tif", "not a whole number from 0"),
        ("enormous.tif", "not a whole number from 0"),
    ] {
        let path = fixtures.path(name);
        let read = LabelFile::open(&path).and_then(|file| file.read(file.dimensions().into()));
        assert_says(read.unwrap_err(), &path, words);
    }
    for (name, words) in [
        ("colours.png", "one grey channel"),
        ("pages.tif", "one grey channel"),
        ("fraction.tif", "not 8 or 16 bits"),
        ("inverted.tif", "0 is white"),
    ] {
        let path = fixtures.path(name);
        let bits = Slide::open(&path).and_then(|slide| slide.grey_bits());
        assert_says(bits.unwrap_err(), &path, words);
    }
}
