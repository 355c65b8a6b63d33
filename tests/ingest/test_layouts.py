"""Each published layout, on a small file with invented content."""

import io
import zipfile

import pytest

from clipmill.engine.errors import InputError

A, B = "aaaaaaaaaa1", "-bbbbbbbbb2"  # in the form of YouTube ids
WATCH = "https://www.youtube.com/watch?v="


def read(project, files, names, **settings):
    """Write the files, and name them all as lists. Return the layout, the rows and the captions."""
    for name, content in files.items():
        project.write(name, content)
    dataset = project.load(list(files), **settings)
    (layout,) = {reading.layout for reading in dataset.readings}
    captions = sorted(zip(dataset.captions["clip_id"], dataset.captions["raw"], strict=True))
    return layout, project.rows(names, list(files), **settings), captions


def test_kinetics_csv_and_json_give_the_same_clips(project):
    table = (
        "label,youtube_id,time_start,time_end,split,is_cc\n"
        f"juggling,{A},417,427,val,0\nknitting,{B},0,10,val,1\n"
    )
    keyed = {
        video: {"annotations": {"label": label, "segment": [start, start + 10.0]}}
        | {"duration": 10.0, "subset": "val", "url": WATCH + video}
        for video, label, start in [(A, "juggling", 417.0), (B, "knitting", 0.0)]
    }
    expected = [
        (f"{B}_000000_000010", WATCH + B, 0, 10, "knitting", "validate", B),
        (f"{A}_000417_000427", WATCH + A, 417, 427, "juggling", "validate", A),
    ]
    for files in {"k.csv": table}, {"k.json": keyed}:
        found = read(project, files, "clip_id url start end label split source")
        assert found == ("Kinetics", expected, [])


def test_kinetics_test_list_without_labels(project):
    files = {"test.csv": f"youtube_id,time_start,time_end,split\n{A},3,13,test\n"}
    assert read(project, files, "start label split")[1] == [(3, None, "test")]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("test.csv", f'{A}_000030.mp4,"owl, hooting"'),
        ("vggsound.csv", f'{A},30,"owl, hooting",test'),
    ],
)
def test_vggsound(project, name, row):
    assert read(project, {name: row}, "clip_id url start end label split")[:2] == (
        "VGGSound",
        [(f"{A}_000030", WATCH + A, 30, 40, "owl, hooting", "test")],
    )


AUDIOSET_NAMES = 'index,mid,display_name\n0,/m/01,"Bell"\n1,/t/dd02,"Wind, gale"\n'
AUDIOSET = (
    "# Segments csv created on a Monday\n# num_ytids=2, num_segs=2\n"
    "# YTID, start_seconds, end_seconds, positive_labels\n"
    f'{A}, 30.000, 40.000, "/m/01,/t/dd02"\n{B}, 0.000, 6.000, "/m/01"\n'
)
AUDIOSET_SAVED_AGAIN = (
    "# Segments csv,,,,,\n# YTID, start_seconds, end_seconds, positive_labels,,\n"
    f'{A},30,40," ""/m/01","/t/dd02""",\n{B},0,6," ""/m/01""",,\n#NAME?,0,9," ""/m/01""",,\n'
)


@pytest.mark.parametrize("text", [AUDIOSET, AUDIOSET_SAVED_AGAIN], ids=["published", "saved"])
@pytest.mark.parametrize("named", [[], ["class_labels_indices.csv"]], ids=["beside", "named"])
def test_audioset(project, text, named):
    project.write("eval_segments.csv", text)
    project.write("class_labels_indices.csv", AUDIOSET_NAMES)
    assert project.rows("start end labels split", [*named, "eval_segments.csv"]) == [
        (0, 6, ["Bell"], "test"),
        (30, 40, ["Bell", "Wind, gale"], "test"),
    ]


def test_webvid_duration_sets_no_window(project):
    text = (
        "videoid,name,page_idx,page_dir,duration,contentUrl\n"
        '31,"A lake, at dawn",7,0001_0050,PT00H00M17S,https://localhost/31/lake.mp4\n'
    )
    assert read(project, {"results_2M_val.csv": text}, "clip_id url end split") == (
        "WebVid",
        [("31", "https://localhost/31/lake.mp4", None, "validate")],
        [("31", "A lake, at dawn")],
    )


def test_vatex(project):
    clip, hidden = f"{A}_000005_000015", f"{B}_000000_000010"
    files = {
        "vatex_validation_v1.0.json": [{"videoID": clip, "enCap": ["one", "two"], "chCap": ["一"]}],
        "vatex_public_test_without_annotations.json": [{"videoID": hidden}],
    }
    assert read(project, files, "clip_id url start end split") == (
        "VATEX",
        [(hidden, WATCH + B, 0, 10, "test"), (clip, WATCH + A, 5, 15, "validate")],
        [(clip, "one"), (clip, "two")],
    )


def test_panda_70m(project):
    text = (
        "videoID,url,timestamp,caption,matching_score,desirable_filtering,shot_boundary_detection\n"
        f"{A},{WATCH}{A},\"[['0:00:04.004', '0:00:13.113'], ['0:01:00.000', '0:01:02.500']]\","
        '"[\'A cat, asleep.\', ""A dog\'s bowl.""]","[0.4, 0.5]","[\'desirable\', \'desirable\']",'
        "\"[[['0:00:00.000', '0:00:09.000']], [['0:00:00.000', '0:00:02.000']]]\"\n"
        f"{B},{WATCH}{B},\"[['0:00:01.000', '0:00:02.000']]\",['A boat.'],[0.4],['desirable'],[]\n"
    )
    assert read(project, {"panda70m_testing.csv": text}, "clip_id start end split") == (
        "Panda-70M",
        [(f"{B}_0", 1, 2, "test"), (f"{A}_0", 4.004, 13.113, "test"), (f"{A}_1", 60, 62.5, "test")],
        [(f"{B}_0", "A boat."), (f"{A}_0", "A cat, asleep."), (f"{A}_1", "A dog's bowl.")],
    )


def test_msvd_keeps_english_and_names_clips_as_its_files_are_named(project):
    rows = [("English", "A bird bathes."), ("German", "Ein Vogel."), ("English", "A wet bird.")]
    text = "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\r\r\n" + "".join(
        f"{A},33,46,{n},clean,20,{language},{words}\r\r\n"
        for n, (language, words) in enumerate(rows)
    )
    assert read(project, {"video_corpus.csv": text}, "clip_id start end") == (
        "MSVD",
        [(f"{A}_33_46", 33, 46)],
        [(f"{A}_33_46", "A bird bathes."), (f"{A}_33_46", "A wet bird.")],
    )


def timed(*sentences):
    windows = [[10 * n, 10 * n + 5.5] for n in range(len(sentences))]
    return {f"v_{A}": {"duration": 60.0, "timestamps": windows, "sentences": sentences}}


def test_activitynet_captions_with_both_validation_lists(project):
    files = {"val_1.json": timed("one", "two"), "val_2.json": timed("three")}
    assert read(project, files, "clip_id url start end source") == (
        "ActivityNet Captions",
        [
            (f"v_{A}_0", WATCH + A, 0, 5.5, A),
            (f"v_{A}_1", WATCH + A, 10, 15.5, A),
            (f"v_{A}_2", WATCH + A, 0, 5.5, A),
        ],
        [(f"v_{A}_0", "one"), (f"v_{A}_1", "two"), (f"v_{A}_2", "three")],
    )


def test_tacos_counts_frames(project):
    video = {"timestamps": [[25, 100]], "sentences": ["peels"], "fps": 25.0, "num_frames": 900}
    found = read(project, {"val.json": {"s1-d2.avi": video}}, "start end")
    assert found == ("TACoS", [(1, 4)], [("s1-d2_0", "peels")])


def test_youcook2_in_both_its_forms(project):
    steps = [{"segment": [0, 5.5], "id": 0, "sentence": "chop"}]
    video = {"duration": 60, "subset": "validation", "recipe_type": "101", "annotations": steps}
    official = {"database": {A: video | {"video_url": WATCH + A}}}
    for files in {"annotations_trainval.json": official}, {"yc2_val.json": timed("chop")}:
        layout, rows, [(_, caption)] = read(project, files, "url start end split")
        assert (layout, rows, caption) == ("YouCook2", [(WATCH + A, 0, 5.5, "validate")], "chop")


def test_activitynet_with_mmaction2s_fields(project):
    actions = [{"segment": [1.5, 9], "label": "Rowing"}, {"segment": [20, 30], "label": "Diving"}]
    files = {"a.json": {"film": {"duration_second": 40, "fps": 30, "annotations": actions}}}
    assert read(project, files, "clip_id start end label")[:2] == (
        "ActivityNet",
        [("film_0", 1.5, 9, "Rowing"), ("film_1", 20, 30, "Diving")],
    )


CHARADES = (
    "id,subject,scene,quality,relevance,verified,script,objects,descriptions,actions,length\n"
    "AAAA1,S1,Hall,6,7,Yes,Sits.,chair,Sits.,c001 1.90 8.20;c002 0.00 12.60;c001 9.00 4.00,24.83\n"
    "BBBB2,S1,Hall,6,7,Yes,Waits.,,Waits.,,30.1\n"
)


def test_charades_with_and_without_class_names(project):
    assert read(project, {"Charades_v1_test.csv": CHARADES}, "start end label source")[:2] == (
        "Charades",
        [(1.9, 8.2, "c001", "AAAA1"), (0, 12.6, "c002", "AAAA1")],
    )
    project.write("Charades_v1_classes.txt", "c001 Sitting down\nc002 Holding a cup\n")
    dataset = project.load("Charades_v1_test.csv")
    assert dataset.clips["label"].tolist() == ["Sitting down", "Holding a cup"]
    assert dataset.notes[:2] == [
        "Set aside 1 bad row: Charades_v1_test.csv, row 2: "
        "the end, 4 s, is not after the start, 9 s.",
        "Left out 1 row with no timed clip.",
    ]


EPIC = (
    "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,"
    "start_frame,stop_frame,narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes\n"
    "P90_01_0,P90,P90_01,00:00:01.000,00:01:00.50,00:01:02.00,3630,3720,dry cup with towel,"
    "dry,14,cup,13,\"['cup', 'towel']\",\"[13, 17]\"\n"
)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (None, ["dry"]),
        ("noun", ["cup"]),
        ("all_nouns", ["cup", "towel"]),
        ("verb_class", ["wipe"]),
        ("noun_class", ["13"]),
    ],
)
def test_epic_kitchens(project, column, labels):
    project.write("EPIC_100_verb_classes.csv", "id,key,instances\n13,pat,[]\n14,wipe,[]\n")
    chosen = {"label": column} if column else {}
    for name in "EPIC_100_validation.csv", "other.csv":
        assert read(project, {name: EPIC}, "start end labels source", columns=chosen) == (
            "EPIC-KITCHENS-100",
            [(60.5, 62, labels, "P90_01")],
            [("P90_01_0", "dry cup with towel")],
        )


def test_ucf101(project):
    files = {
        "classInd.txt": "1 Hop\r\n2 Skip\r\n",
        "trainlist01.txt": "Hop/v_Hop_g08_c01.avi 1\r\n",
        "testlist01.txt": "Skip/v_Skip_g01_c02.avi\r\n",
    }
    layout, (train, test), _ = read(project, files, "clip_id path label split")
    assert (layout, train[:3]) == ("UCF101", ("v_Hop_g08_c01", "Hop/v_Hop_g08_c01.avi", "Hop"))
    assert train[3] != "test"
    assert test == ("v_Skip_g01_c02", "Skip/v_Skip_g01_c02.avi", "Skip", "test")


def test_alternative_splits_are_refused(project):
    for name in "trainlist02.txt", "testlist01.txt":
        project.write(name, "Hop/v_Hop_g01_c01.avi 1\n")
    with pytest.raises(InputError, match="name the lists of only one"):
        project.load(["trainlist02.txt", "testlist01.txt"])


def test_hmdb51(project):
    files = {
        "ride_bike_test_split1.txt": "Tour,_day_[1]_0.avi 2 \nspare_1.avi 0 \nhill_2.avi 1 \n",
        "wave_test_split1.txt": "Bye_3.avi 2 \nspare_4.avi 0 \n",
    }
    project.touch("videos/wave/Bye_3.avi")
    layout, rows, _ = read(project, files, "clip_id label path split", videos="videos")
    assert layout == "HMDB51"
    assert rows[:2] == [
        ("Bye_3", "wave", "wave/Bye_3.avi", "test"),
        ("Tour,_day_[1]_0", "ride_bike", None, "test"),
    ]
    assert [row[:2] for row in rows[2:]] == [("hill_2", "ride_bike")]
    assert "Left out 2 rows whose split is not train or test." in project.load(list(files)).notes


def test_something_something(project):
    template = "Rolling [something] past [something]"
    clip = {"id": "7", "label": "rolling a pen past a cup", "template": template}
    files = {
        "labels.json": {"Rolling something past something": "0", "Hiding something": "1"},
        "validation.json": [clip | {"placeholders": ["a pen", "a cup"]}],
        "test-answers.csv": "8;Hiding something\n",
    }
    assert read(project, files, "clip_id label split") == (
        "Something-Something V2",
        [("7", "Rolling something past something", "validate"), ("8", "Hiding something", "test")],
        [("7", "rolling a pen past a cup")],
    )


def test_something_somethings_test_list_and_its_answers(project):
    files = {"test.json": [{"id": "8"}, {"id": "9"}], "test-answers.csv": "8;Hiding something\n"}
    files["validation.json"] = [{"id": "7", "template": "Hiding [something]", "placeholders": []}]
    assert read(project, files, "clip_id label split")[1] == [
        ("7", "Hiding something", "validate"),
        ("8", "Hiding something", "test"),
        ("9", None, "test"),
    ]


def test_mmaction2_videos(project):
    project.write("label_map_k2.txt", "hop\nskip rope\n")
    files = {"my_val_list_videos.txt": "a/x.mp4 1\nb/my y.mp4 0 1\n"}
    assert read(project, files, "clip_id path labels split")[:2] == (
        "mmaction2 videos",
        [
            ("a/x", "a/x.mp4", ["skip rope"], "validate"),
            ("b/my y", "b/my y.mp4", ["hop", "skip rope"], "validate"),
        ],
    )


@pytest.mark.parametrize("settings", [{"videos": "frames"}, {}], ids=["videos", "beside"])
def test_mmaction2_raw_frames(project, settings):
    project.touch(*(f"frames/a/{x}/img_0000{n}.jpg" for x in "xy" for n in (1, 2, 3)))
    files = {"frames/list.txt": "a/x 3 7\na/y 3 0\n"}
    assert read(project, files, "clip_id path label", **settings)[:2] == (
        "mmaction2 raw frames",
        [("a/x", "a/x", "7"), ("a/y", "a/y", "0")],
    )


def test_a_table_without_a_header_is_not_taken_for_a_list_of_files(project):
    project.write("clips.csv", "cat,a.mp4\ndog,b.mp4\n")
    with pytest.raises(InputError, match=r"data\.columns\.path = 1"):
        project.load()
    rows = project.rows("path label", columns={"label": 1, "path": 2})
    assert rows == [("a.mp4", "cat"), ("b.mp4", "dog")]


def test_videofolder(project):
    project.touch("set/train/1.mp4", "set/train/spare.mp4", "set/test/1.mp4")
    project.write("set/train/metadata.csv", "file_name,text,label\n1.mp4,a cat naps,cat\n")
    project.write(
        "set/test/metadata.jsonl", {"file_name": "1.mp4", "text": "a dog", "label": "dog"}
    )
    dataset = project.load("set")
    assert {reading.layout for reading in dataset.readings} == {"Hugging Face videofolder"}
    assert project.rows("clip_id path label", "set") == [
        ("test/1", "test/1.mp4", "dog"),
        ("train/1", "train/1.mp4", "cat"),
    ]
    assert dataset.clips["split"][0] == "test"
    assert dataset.captions["raw"].tolist() == ["a dog", "a cat naps"]
    assert "Left out 1 file with no metadata: train/spare.mp4." in dataset.notes
    assert project.rows("path split", "set/test/metadata.jsonl") == [("1.mp4", "test")]


def test_videofolder_with_a_named_file_column(project):
    project.touch("set/1.mp4")
    project.write("set/metadata.csv", "video_file_name,text\n1.mp4,a cat\n")
    assert project.rows("clip_id path", "set") == [("1", "1.mp4")]
    assert project.load("set").captions["raw"].tolist() == ["a cat"]


def task(number, video, *values):
    results = [{"from_name": "what", "to_name": "video", "value": value} for value in values]
    return {"id": number, "data": {"video": video}, "annotations": [{"result": results}]}


def test_label_studio_in_its_three_forms(project):
    upload = "/data/upload/3/0a1b2c3d-cat.mp4"
    fields = {"video": upload, "id": 1, "choice": "cat", "annotator": 1, "annotation_id": 5}
    project.touch("videos/cat.mp4")
    for files in (
        {"export.json": [task(1, upload, {"choices": ["cat"]})]},
        {"min.json": [fields]},
        {"export.csv": f"{','.join(fields)}\n{','.join(map(str, fields.values()))}\n"},
    ):
        found = read(project, files, "path label start", videos="videos")
        assert found[:2] == ("Label Studio", [("cat.mp4", "cat", None)])


def test_label_studio_names_a_control_that_could_be_the_label(project):
    video = "<video controls><source src='https://localhost/a.mp4'/></video>"
    project.write(
        "min.json", [{"video": video, "mood": "calm", "annotator": 1, "annotation_id": 1}]
    )
    assert "min.json: columns not used: mood." in project.load("min.json").notes
    rows = project.rows("url label", "min.json", columns={"label": "mood"})
    assert rows == [("https://localhost/a.mp4", "calm")]


def test_label_studio_regions(project):
    frames = {"ranges": [{"start": 26, "end": 50}], "timelinelabels": ["jump"]}
    files = {"export.json": [task(1, "a.mp4", frames, {"start": 4, "end": 6, "labels": ["run"]})]}
    with pytest.raises(InputError, match=r"'what' count frames.*data\.fps"):
        read(project, files, "label")
    assert read(project, files, "path start end label", fps=25)[1] == [
        ("a.mp4", 1, 2, "jump"),
        ("a.mp4", 4, 6, "run"),
    ]


def cvat(body):
    meta = "<task><id>1</id><size>100</size><subset>Test</subset><source>a.mp4</source></task>"
    return f"<annotations><version>1.1</version><meta>{meta}</meta>{body}</annotations>"


def test_cvat_tracks_in_a_zip(project):
    boxes = "".join(f'<box frame="{n}" outside="{int(n == 20)}"/>' for n in range(10, 21))
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("annotations.xml", cvat(f'<track id="0" label="car">{boxes}</track>'))
    found = read(project, {"task.zip": data.getvalue()}, "path start end label split", fps=10)
    assert found[:2] == ("CVAT", [("a.mp4", 1, 2, "car", "test")])


def test_a_cvat_track_lasts_from_keyframe_to_keyframe(project):
    box = '<box frame="{}" outside="{}" keyframe="1"/>'
    boxes = "".join(box.format(*each) for each in [(0, 0), (10, 0), (20, 1), (50, 0), (59, 0)])
    files = {"annotations.xml": cvat(f'<track id="0" label="car">{boxes}</track>')}
    assert read(project, files, "start end", fps=10)[1] == [(0, 2), (5, 6)]


def test_cvat_tags(project):
    frame = '<image id="{0}" name="frame_{0:06}"><tag label="rain"/></image>'
    files = {"annotations.xml": cvat("".join(map(frame.format, (5, 6, 7))))}
    assert read(project, files, "start end label", fps=10)[1] == [(0.5, 0.8, "rain")]
    files = {"annotations.xml": cvat('<tag label="rain" frame="0"/>')}
    assert read(project, files, "path start label")[1] == [("a.mp4", None, "rain")]
