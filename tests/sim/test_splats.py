"""The renderer against a plain one, which shares no code with it."""

import math
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, currently_in_test_context, given
from hypothesis import strategies as st
from numpy.polynomial import legendre

from splatpilot.calib.camera import Camera, rotation, transform
from splatpilot.calib.errors import InputError
from splatpilot.sim.splats import Lens, Rasteriser, Splats, jit, rasteriser, workspace
from splatpilot.sim.splats.chunks import CHUNK, build_chunks
from splatpilot.sim.splats.culling import cull

CAMERA = Camera(45, 30, 40.0, 44.0, 22.0, 16.5)
STILL = np.eye(4)[None]


def harmonics(directions, terms):
    """Real spherical harmonics from their definition, with the Condon-Shortley phase."""
    x, y, z = directions.T
    columns = []
    for degree in range(math.isqrt(terms)):
        for order in range(-degree, degree + 1):
            m = abs(order)
            norm = (2 * degree + 1) / (4 * math.pi) * math.factorial(degree - m) / math.factorial(degree + m)
            around = (-x - 1j * y) ** m
            polar = legendre.Legendre.basis(degree).deriv(m)(z)
            columns.append(math.sqrt(norm * (2 if m else 1)) * polar * (around.imag if order < 0 else around.real))
    return np.stack(columns, axis=1)


def turn(quat):
    w, *v = quat / np.linalg.norm(quat)
    cross = np.cross(np.eye(3), v)
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def ellipses(splats, camera, view, far):
    focal, centre = np.array([camera.fx, camera.fy]), np.array([camera.cx, camera.cy])
    size = np.array([camera.width, camera.height])
    rays = splats.means - np.linalg.inv(view)[:3, 3]
    weights = harmonics(rays / np.linalg.norm(rays, axis=1, keepdims=True), splats.sh.shape[1])
    colours = np.maximum(0.5 + np.einsum("nk,nkc->nc", weights, splats.sh), 0)
    for i, point in enumerate(splats.means @ view[:3, :3].T + view[:3, 3]):
        if 0.2 <= point[2] <= far:
            pixel = focal * point[:2] / point[2] + centre
            slope = (np.clip(pixel, -0.15 * size, 1.15 * size) - centre) / focal
            jacobian = np.column_stack([np.diag(focal), -focal * slope]) / point[2]
            axes = jacobian @ view[:3, :3] @ turn(splats.quats[i].astype(float)) * splats.scales[i]
            yield point[2], pixel, np.linalg.inv(axes @ axes.T + 0.3 * np.eye(2)), splats.opacities[i], colours[i]


def reference(bodies, camera, views, far=math.inf):
    """Colour, depth and alpha, with every splat tried on every pixel in float64.

    Also says which pixels came so close to a threshold that float32 may rightly fall on its other side.
    """
    rows, columns = np.indices((camera.height, camera.width)) + 0.5
    total, light, doubtful = np.zeros((*rows.shape, 4)), np.ones(rows.shape), np.zeros(rows.shape, bool)
    everything = [one for body, view in zip(bodies, views, strict=True) for one in ellipses(body, camera, view, far)]
    for depth, pixel, conic, opacity, colour in sorted(everything, key=lambda one: one[0]):
        offsets = np.stack([columns, rows], axis=-1) - pixel
        alpha = np.minimum(opacity * np.exp(-0.5 * np.sum(offsets @ conic * offsets, axis=-1)), 0.99)
        doubtful |= (abs(255 * alpha - 1) < 3e-4) & (light > 0.01)
        left = light * np.where(alpha < 1 / 255, 1, 1 - alpha)
        doubtful |= abs(255 * left - 1) < 0.02  # near the cap, a small error in alpha is a large one in light
        left[left < 1 / 255] = 0
        total += (light - left)[..., None] * [*colour, depth]
        light = left
    return total[..., :3], total[..., 3] / np.maximum(1 - light, 1e-9), 1 - light, doubtful


def assert_matches(bodies, camera, views, far=math.inf):
    layers = Rasteriser(bodies).draw(camera, views[None], far)
    colour, depth, alpha, doubtful = reference(bodies, camera, views, far)
    comparable = doubtful.sum() <= 2 + 0.1 * doubtful.size
    if currently_in_test_context():
        assume(comparable)  # a tiny picture can sit wholly on a threshold, so draw another
    assert comparable
    sure = ~doubtful
    np.testing.assert_allclose(layers.colour[0][sure], colour[sure], atol=5e-4)
    np.testing.assert_allclose(layers.alpha[0][sure], alpha[sure], atol=3e-4)
    np.testing.assert_allclose(layers.depth[0][sure], depth[sure], rtol=2e-3)
    np.testing.assert_allclose(layers.colour[0], colour, atol=0.02)
    return layers


def cloud(seed, count, terms=1, size=0.15, extent=3.0, ahead=5.0):
    rng = np.random.default_rng(seed)
    return Splats(
        rng.uniform(-extent, extent, (count, 3)) + np.array([0, 0, ahead]),
        size * rng.lognormal(0, 0.8, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.uniform(0, 1.3, count).clip(0, 1),
        rng.normal(0, 0.7, (count, terms, 3)),
    )


def dots(means, colours=(1, 1, 1), scale=0.1):
    count = len(means)
    ones = np.ones((count, 3))
    return Splats.coloured(means, scale * ones, [[1, 0, 0, 0]] * count, np.ones(count), colours * ones)


def pose(seed):
    rng = np.random.default_rng(seed)
    return transform(rotation(*rng.uniform(-0.4, 0.4, 3)), rng.uniform(-1, 1, 3))


@pytest.mark.parametrize("terms", [1, 4, 9, 16])
def test_every_degree_matches_the_reference(terms):
    layers = assert_matches([cloud(terms, 400, terms)], CAMERA, pose(terms)[None])
    assert layers.alpha.mean() > 0.5
    assert all(layer.dtype == np.float32 and layer.flags.c_contiguous for layer in layers)


@given(
    seed=st.integers(0, 2**32),
    size=st.tuples(st.integers(1, 70), st.integers(1, 30)),
    centre=st.tuples(st.floats(-1, 2), st.floats(-1, 2)),
    count=st.integers(0, 150),
    scale=st.sampled_from([0.003, 0.1, 1.0]),
)
def test_any_picture_size_and_principal_point(seed, size, centre, count, scale):
    camera = Camera(*size, 30.0, 25.0, centre[0] * size[0], centre[1] * size[1])
    assert_matches([cloud(seed, count, size=scale, ahead=2.5)], camera, pose(seed)[None])


def test_bodies_of_mixed_degree_move_apart_and_sort_together():
    bodies = [cloud(0, 200), cloud(1, 130, terms=9), cloud(2, 0), cloud(3, 1, terms=4)]
    assert_matches(bodies, CAMERA, np.stack([pose(seed) for seed in range(4)]))


def test_splats_beyond_far_are_dropped():
    layers = assert_matches([cloud(4, 600)], CAMERA, STILL, far=4.0)
    assert 3.5 < layers.depth.max() <= 4.001


def test_long_thin_splats_keep_their_shape():
    needles = replace(cloud(5, 12), scales=[[30, 0.002, 0.002]] * 12)
    assert_matches([needles], Camera(200, 120, 150.0, 150.0, 100.0, 60.0), STILL)


def test_hidden_splats_change_nothing():
    wall = dots([[0, 0, 1], [0, 0, 1.1]], [0.2, 0.4, 0.6], scale=10)
    layers = assert_matches([wall, cloud(6, 300)], CAMERA, np.stack([np.eye(4)] * 2))
    np.testing.assert_allclose(layers.colour.reshape(-1, 3) - [0.2, 0.4, 0.6], 0, atol=1e-5)


def test_close_depths_sort_beside_a_distant_sky():
    means = [[0, 0, 100.001], [0, 0, 100.0], [0, 0, 100.002], [0, 0, 9000], [9, 9, 50]]
    splats = dots(means, [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0]], scale=np.array([[30]] * 4 + [[0]]))
    assert splats.render(CAMERA, STILL)[0, 16, 22, 0] > 250


@pytest.mark.parametrize("seed", range(4))
def test_culling_keeps_chunks_that_only_reach_into_the_picture(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform([-9, -7, 0.5], [9, 7, 6], (200, 3))
    bodies = [dots([place], rng.random(3), scale=rng.choice([0.01, 0.3, 0.6])) for place in places]
    assert_matches(bodies, replace(CAMERA, cx=5.0), np.stack([pose(seed)] * len(bodies)))


def test_road_behind_and_beyond_far_is_culled_by_the_chunk():
    means = np.random.default_rng(0).uniform([-5, 1, -2000], [5, 1, 2000], (40_000, 3))
    bounds, lens = build_chunks([dots(means)]).bounds, (64.0, 32.0, 32.0, 0.0, -1.0, 1.0)
    kept = cull(bounds, STILL.astype(np.float32), lens, lens, np.float32([[0.2, 200]]), np.empty(len(bounds), np.int64))
    in_range = np.sum((means[:, 2] > 0) & (means[:, 2] < 200))
    assert kept * CHUNK < 1.3 * in_range


@given(seed=st.integers(0, 2**32), size=st.tuples(st.integers(1, 90), st.integers(1, 20)), power=st.integers(1, 37))
def test_extreme_numbers_stay_inside_the_workspace(seed, size, power):
    rng = np.random.default_rng(seed)

    def wild(*shape):
        return 10 ** (rng.uniform(-power, power, shape) * rng.integers(2, size=shape))

    splats = cloud(seed, 300)
    splats = replace(splats, means=splats.means * wild(300, 3), scales=wild(300, 3), quats=splats.quats * wild(300, 4))
    camera = Camera(*size, *wild(2), *wild(2))
    view = pose(seed) * (wild(4, 4) if seed % 3 == 0 else 1)
    fences = []

    def fenced(shape, dtype):
        array = np.empty(math.prod(shape) + 64, dtype)
        fences.append(array[-64:].view(np.uint8))
        fences[-1][:] = 0xA5
        return array[:-64].reshape(shape)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workspace, "aligned", fenced)
        patch.setattr(workspace, "_idle", type(workspace._idle)())
        layers = Rasteriser([splats]).draw(camera, view[None, None])
    assert fences
    assert all((fence == 0xA5).all() for fence in fences)
    assert ((layers.alpha >= 0) & (layers.alpha <= 1)).all()
    assert np.isfinite(layers.colour).all()


def test_nothing_to_draw():
    assert not Splats.join([]).render(CAMERA, STILL).any()
    assert not any(layer.any() for layer in Rasteriser([]).draw(CAMERA, np.empty((2, 0, 4, 4))))
    assert cloud(0, 9).render(CAMERA, np.empty((0, 4, 4))).shape == (0, 30, 45, 3)


def test_threads_give_the_same_pictures_and_one_means_the_caller(monkeypatch):
    renderer, views = Rasteriser([cloud(7, 3000)]), np.stack([pose(seed) for seed in range(12)])[:, None]
    together = renderer.draw(CAMERA, views, threads=3)
    callers, draw = set(), rasteriser.draw_picture
    monkeypatch.setattr(rasteriser, "draw_picture", lambda *given: (callers.add(threading.get_ident()), draw(*given)))
    for alone, shared in zip(renderer.draw(CAMERA, views, threads=1), together, strict=True):
        np.testing.assert_array_equal(alone, shared)
    assert callers == {threading.get_ident()}


def test_render_and_depth_are_the_layers_on_black():
    splats, views = cloud(8, 300, terms=4), np.stack([pose(0), pose(1)])
    layers = Rasteriser([splats]).draw(CAMERA, views[:, None])
    assert layers.colour.max() > 1
    np.testing.assert_allclose(splats.render(CAMERA, views), 255 * layers.colour.clip(0, 1), atol=0.501)
    np.testing.assert_allclose(splats.depth(CAMERA, views), layers.depth, rtol=1e-6)


@pytest.mark.parametrize("distortion", [(-0.25, 0.06, 0.003, -0.002), (0.2, 0, 0, 0, 0.01)])
def test_distortion_puts_splats_where_the_camera_model_says(distortion):
    camera = Camera(241, 135, 170.0, 165.0, 125.0, 60.0, distortion=distortion)
    rows, columns = np.indices((camera.height, camera.width)) + 0.5
    for point in np.array([[2.2, 1.2, 4], [-2.3, -0.9, 4], [0.1, 0.1, 4]]):
        splat = dots([point], scale=0.03)
        grey = splat.render(camera, STILL)[0, ..., 0]
        seen = np.average(columns, weights=grey), np.average(rows, weights=grey)
        np.testing.assert_allclose(seen, camera.project_rays(point[None])[0], atol=0.1)
        np.testing.assert_allclose(splat.depth(camera, STILL)[0][grey > 0], 4, rtol=1e-4)
    assert dots([[0, 0, 1]], scale=100).render(camera, STILL).min() > 245  # the pinhole covers every corner


def test_a_lens_is_black_where_no_ray_reaches():
    lens = Lens(Camera(120, 80, 60.0, 60.0, 60.0, 40.0, distortion=(-0.4, 0, 0, 0)))
    picture = lens.distort(np.full((lens.pinhole.height, lens.pinhole.width), 255, np.uint8))
    assert (picture[40, 60], picture[0, 0]) == (255, 0)
    with pytest.raises(InputError, match="pinhole's size"):
        lens.distort(picture[:5])


def test_join_pads_to_the_highest_degree():
    parts = [cloud(0, 50), cloud(1, 60, terms=9)]
    joined = Splats.join(parts)
    assert (len(joined), joined.sh.shape) == (110, (110, 9, 3))
    apart = Rasteriser(parts).draw(CAMERA, np.stack([STILL, STILL], axis=1))
    np.testing.assert_allclose(Rasteriser([joined]).draw(CAMERA, STILL[None]).colour, apart.colour, atol=1e-6)


def test_splats_cannot_change_under_their_index():
    means = np.array([[0, 0, 2]], np.float32)
    splats = dots(means)
    means[:] = 9
    assert splats.means[0, 2] == 2
    with pytest.raises(ValueError, match="read-only"):
        splats.means[0] = 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"means": np.zeros((2, 2))}, "means must have shape"),
        ({"quats": np.ones((3, 4))}, "quats must have shape"),
        ({"sh": np.zeros((2, 5, 3))}, "sh must have shape"),
        ({"scales": np.full((2, 3), np.nan)}, "scales must be finite"),
        ({"scales": -np.ones((2, 3))}, "negative"),
        ({"opacities": [0.5, 2]}, "from 0 to 1"),
    ],
)
def test_bad_arrays_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(cloud(0, 2), **change)


@pytest.mark.parametrize("views", [np.eye(4), np.zeros((1, 3, 4)), STILL * np.nan, STILL * 1e300, "ahead", None])
def test_bad_views_are_refused(views):
    with pytest.raises(InputError, match="views must be"):
        cloud(0, 2).render(CAMERA, views)


@pytest.mark.parametrize("option", [{"views": np.zeros((1, 2, 4, 4))}, {"far": math.nan}, {"threads": 0}])
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} must be"):
        Rasteriser([cloud(0, 2)]).draw(CAMERA, **{"views": STILL[None], **option})


def python(code, folder=None):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip()


def test_a_second_process_compiles_nothing():
    dots([[0, 0, 2]]).render(CAMERA, STILL)
    code = """if True:
        import numba.core.event, numpy as np
        from splatpilot import Camera, Splats
        with numba.core.event.install_recorder("numba:compile") as compiled:
            splat = Splats.coloured([[0, 0, 2]], [[1, 1, 1]], [[1, 0, 0, 0]], [1], [[1, 1, 1]])
            print(splat.render(Camera.from_fov(8, 8, 1.0), [np.eye(4)]).any(), len(compiled.buffer))
    """
    assert python(code) == "True 0"


def test_a_kernel_is_recompiled_when_a_neighbouring_file_changes(tmp_path):
    shutil.copy(Path(jit.__file__), tmp_path)
    (tmp_path / "outer.py").write_text("from inner import N\nfrom jit import kernel\n@kernel\ndef get(): return N")
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"N = {value}")
        assert python("import outer; print(outer.get())", tmp_path) == value
