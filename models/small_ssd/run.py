"""Train a small SSD to find clothes in made-up scenes, and draw what it finds."""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import recipes

import pycaffe_lite

CLASSES = ["T-shirt", "trouser", "sneaker", "bag", "boot"]  # from the label 1 on
SIDE, ZOOM = 96, 3
QUICK = {"max_iter": 11, "display": 5, "average_loss": 1, "test_iter": 1, "test_interval": 11}


def scene(items, random):
    """Up to three items on a cloudy background, and each one's class and box."""
    cv2 = recipes.need("cv2", "opencv")
    canvas, objects = cv2.resize(random.uniform(0, 130, (4, 4, 3)), (SIDE, SIDE)), []
    taken = np.zeros((SIDE, SIDE), bool)
    for index in random.randint(len(items), size=3):
        image, name = items[index]
        side = random.randint(22, 52)
        item = cv2.resize(image, (side, side))
        left, top, width, height = cv2.boundingRect((item > 30).astype(np.uint8))
        shade = item[top : top + height, left : left + width, None] / 255
        x, y = random.randint(SIDE - width), random.randint(SIDE - height)
        place = np.s_[y : y + height, x : x + width]
        if taken[place].mean() < 0.1:
            cover = (4 * shade).clip(max=1)
            canvas[place] += cover * (shade * random.uniform(170, 255, 3) - canvas[place])
            taken[place] = True
            objects.append((name, x, y, x + width, y + height))
    return canvas.astype(np.uint8), objects


def as_voc(objects):
    form = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
    form += "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>\n"
    return f"<annotation>\n{''.join(form.format(*each) for each in objects)}</annotation>\n"


def make_database(part, count, seed, folder):
    """From scenes that it writes into the new folder, as JPEG files and VOC's XML."""
    cv2, random = recipes.need("cv2", "opencv"), np.random.RandomState(seed)
    images, labels = recipes.fashion_mnist(part, quick=True)
    names = [recipes.CLOTHES[label] for label in labels]
    items = [pair for pair in zip(images, names, strict=True) if pair[1] in CLASSES]
    folder.mkdir()
    for number in range(count):
        pixels, objects = scene(items, random)
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
        (folder / f"{number}.xml").write_text(as_voc(objects))
    (folder / "list").write_text("".join(f"{n}.jpg {n}.xml\n" for n in range(count)))
    flags = ("--anno_type=detection", "--label_map_file=labelmap.prototxt", "--encode_type=jpg")
    recipes.command("convert_annoset", *flags, *map(str, (folder, folder / "list", folder / "db")))
    Path(f"{part}_lmdb").mkdir(exist_ok=True)
    recipes.make_way(f"{part}_lmdb/data.mdb")
    (folder / "db/data.mdb").replace(f"{part}_lmdb/data.mdb")


def draw(weights, files):
    """Eight scenes in two rows, with the boxes that score 0.5 or more."""
    cv2, pictures = recipes.need("cv2", "opencv"), []
    result = pycaffe_lite.predict("net.prototxt", weights, files, threshold=0.5)
    for each in result.predictions:
        picture = cv2.resize(cv2.imread(each.file), None, fx=ZOOM, fy=ZOOM)
        for found in each.found:
            left, top, right, bottom = (round(ZOOM * x) for x in found.box)
            text, green = f"{CLASSES[found.number - 1]} {found.score:.2f}", (80, 255, 80)
            cv2.rectangle(picture, (left, top), (right, bottom), green)
            cv2.putText(picture, text, (left + 2, top + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, green)
        pictures.append(picture)
    with recipes.writing("detections.png") as path:
        cv2.imwrite(str(path), np.vstack([np.hstack(pictures[:4]), np.hstack(pictures[4:])]))


def main():
    quick = recipes.start(__file__, __doc__, QUICK)
    items = (f'item {{ name: "{name}" label: {n} }}\n' for n, name in enumerate(CLASSES, 1))
    recipes.write_text("labelmap.prototxt", "".join(items))
    with tempfile.TemporaryDirectory(prefix="scenes-", dir=".") as scenes:
        make_database("train", 32 if quick else 4000, 1, Path(scenes, "train"))
        make_database("test", 10 if quick else 300, 2, Path(scenes, "test"))  # one whole test
        log, weights = recipes.train()
        draw(weights, [Path(scenes, f"test/{number}.jpg") for number in range(8)])
    precisions = dict(re.findall(r"\] class(\d+): (\S+)", log))
    for label, name in enumerate(CLASSES, 1):
        print(f"Average precision of {name}: {float(precisions.get(str(label), 0)):.3f}")
    mean = float(re.findall(r"detection_eval = (\S+)", log)[-1])
    print(f"mAP: {mean:.3f}. See detections.png.")


if __name__ == "__main__":
    main()
