"""Deep Lake, by hand."""

import functools

from by_hand import Items, shuffling, transform


def loader(data, folder, recipe, batch_size, workers):
    import deeplake

    apply, columns = transform(recipe), data.columns(range(len(data)))
    lake = deeplake.create(str(folder))
    lake.add_column("image", deeplake.types.Bytes())
    lake.add_column("label", deeplake.types.Int64())
    lake.append({name: columns[name] for name in ("image", "label")})
    lake.commit()
    opened = functools.cache(lambda: deeplake.open_read_only(str(folder)))

    class Rows(Items):
        def __getitems__(self, indices):
            rows = opened()[indices]
            return list(zip(map(apply, rows["image"]), map(int, rows["label"]), strict=True))

    return shuffling(Rows(len(data), None), batch_size, workers)
