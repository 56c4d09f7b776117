"""Tecton's HTTP API, through its own Python client and by hand."""

import asyncio
import json
from datetime import UTC, datetime

import httpx
import pytest
from tecton_client import AsyncTectonClient, MetadataOptions, RequestOptions, TectonClient
from tecton_client.exceptions import BadRequestError, ForbiddenError, NotFoundError, UnauthorizedError

from project import EARLY, LATE, Project
from server import KEYS, READ_KEY, WRITE_KEY, Server, compact

BIG = 2**53 + 1
DEFINITIONS = """
sources:
  payments: {path: payments.jsonl, timestamp: ts}
  logins: {timestamp: ts, columns: {user_id: bigint, ts: timestamptz, deviceName: varchar}}
views:
  spend:
    source: payments
    keys: [user_id]
    aggregations:
      - {operation: count, windows: [lifetime, 1h]}
      - {input_column: amount, operation: sum}
  kinds:
    source: payments
    keys: [user_id]
    aggregations:
      - {input_column: amount > 1, operation: last, name: boolean}
      - {input_column: shop, operation: last, name: string}
      - {input_column: ts, operation: last, name: time}
      - {input_column: cents, operation: top_k, k: 2, name: array}
      - {input_column: "{'x': cents, 'a': [shop]}", operation: last, name: struct}
      - {input_column: cents, operation: histogram, name: map}
      - {input_column: amount / 0, operation: max, name: infinity}
      - {input_column: amount / 0, operation: variance, name: nan}
  cash:
    source: payments
    keys: [user_id]
    aggregations: [{input_column: cents, operation: sum}]
  seen:
    source: logins
    keys: [user_id]
    aggregations: [{operation: count}]
services:
  fraud:
    views: [spend, {view: spend, as: payee, keys: {user_id: payeeId}, features: [count_lifetime]}]
    request: {amount: double}
    derived: {share: amount / spend__amount_sum_lifetime}
  kinds: {views: [kinds]}
  plain: {views: [spend]}
  others: {views: [cash, seen]}
"""
PAYMENTS = [
    {"user_id": BIG, "ts": EARLY, "amount": 1.0, "cents": 7, "shop": "a"},
    {"user_id": BIG, "ts": "2024-01-13T10:00:01Z", "amount": 2.0, "cents": BIG, "shop": "b"},
    *[{"user_id": 2, "ts": EARLY, "amount": 0.25, "cents": 2**62, "shop": "a"}] * 2,
]

INT64, FLOAT64, STRING = ({"type": name} for name in ("int64", "float64", "string"))
FRAUD_FEATURES = [
    {"name": "derived.share", "dataType": FLOAT64},
    {"name": "payee.count_lifetime", "dataType": INT64},
    {"name": "spend.amount_sum_lifetime", "dataType": FLOAT64},
    {"name": "spend.count_1h", "dataType": INT64},
    {"name": "spend.count_lifetime", "dataType": INT64},
]
FRAUD = {
    "feature_service_name": "fraud",
    "join_key_map": {"user_id": BIG, "payeeId": 2},
    "request_context_map": {"amount": 1.5},
}
FRAUD_VALUES = [0.5, "2", 3.0, "0", "2"]
TYPED = MetadataOptions(include_names=True, include_data_types=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory, tilesaw_cli):
    project = Project(tmp_path_factory.mktemp("tecton"), tilesaw_cli)
    project.write("features.yaml", DEFINITIONS)
    project.write("payments.jsonl", PAYMENTS)
    compact(project)
    with Server(project, env=KEYS) as server:
        yield server


@pytest.fixture(scope="module")
def connect(server):
    with httpx.Client(trust_env=False) as session:  # Through no proxy.
        yield lambda key: TectonClient(server.url, key, "prod", session)


@pytest.fixture
def client(connect):
    return connect(READ_KEY)


def call(server, endpoint, **params):
    return server.post(f"/api/v1/feature-service/{endpoint}", {"params": params}, Authorization=f"Bearer {READ_KEY}")


def values(server, service, user, **params):
    answer = call(server, "get-features", featureServiceName=service, joinKeyMap={"user_id": user}, **params)
    return answer.json()["result"]["features"]


class TestClient:
    def test_values_come_in_order_and_without_metadata(self, client):
        response = client.get_features(**FRAUD)
        assert repr(response.result.features) == repr(FRAUD_VALUES)
        assert response.metadata is None

    def test_every_type(self, client):
        response = client.get_features(
            feature_service_name="kinds", join_key_map={"user_id": BIG}, metadata_options=TYPED
        )
        fields = [{"name": "x", "dataType": INT64}, {"name": "a", "dataType": {"type": "array", "elementType": STRING}}]
        expected = {
            "array": ({"type": "array", "elementType": INT64}, [str(BIG), "7"]),
            "boolean": ({"type": "boolean"}, True),
            "infinity": (FLOAT64, "Infinity"),
            "map": ({"type": "map", "keyType": STRING, "valueType": INT64}, {"7": "1", str(BIG): "1"}),
            "nan": (FLOAT64, "NaN"),
            "string": (STRING, "b"),
            "struct": ({"type": "struct", "fields": fields}, [str(BIG), ["b"]]),
            "time": (STRING, "2024-01-13T10:00:01Z"),
        }
        assert response.metadata["features"] == [
            {"name": f"kinds.{name}_lifetime", "dataType": kind} for name, (kind, _) in expected.items()
        ]
        assert response.result.features == [value for _, value in expected.values()]
        assert response.get_features_dict()["kinds.struct_lifetime"] == {"x": BIG, "a": ["b"]}

    def test_all_metadata_and_options_that_mean_nothing_here(self, client):
        response = client.get_features(
            **FRAUD,
            metadata_options=MetadataOptions.all(),
            request_options=RequestOptions(read_from_cache=False, latency_budget_ms=100),
            allow_partial_results=True,
            workspace_name="any",
        )
        assert list(response.get_features_dict().values()) == [0.5, 2, 3.0, 0, 2]
        assert {feature["status"] for feature in response.metadata["features"]} == {"PRESENT"}
        assert datetime.fromisoformat(response.metadata["features"][-1]["effectiveTime"]) <= datetime.now(UTC)
        assert response.slo_info.slo_eligible is True
        assert 0 < response.slo_info.slo_server_time_seconds <= response.slo_info.server_time_seconds < 10
        assert response.slo_info.store_response_size_bytes >= 0

    @pytest.mark.parametrize(
        ("service", "user", "features", "statuses"),
        [
            ("plain", str(BIG), [3.0, "0", "2"], ["PRESENT"] * 3),
            ("plain", BIG - 1, [None, "0", "0"], ["MISSING_DATA"] * 3),
            ("plain", None, [None] * 3, ["MISSING_DATA"] * 3),
            ("others", 2, [None, "0"], ["UNKNOWN", "MISSING_DATA"]),
        ],
        ids=["key as text", "unknown key", "null key", "unavailable"],
    )
    def test_status(self, client, service, user, features, statuses):
        response = client.get_features(
            feature_service_name=service,
            join_key_map={"user_id": user},
            metadata_options=MetadataOptions(include_serving_status=True),
        )
        assert response.result.features == features
        assert response.metadata == {"features": [{"status": status} for status in statuses]}

    def test_metadata_of_a_service(self, client):
        metadata = client.get_feature_service_metadata(feature_service_name="fraud")
        assert {key["name"]: key["dataType"] for key in metadata.input_join_keys} == {
            "user_id": INT64,
            "payeeId": INT64,
        }
        assert metadata.input_request_context_keys == [{"name": "amount", "dataType": FLOAT64}]
        assert metadata.feature_values == FRAUD_FEATURES

    def test_async_client(self, server):
        async def read():
            async with httpx.AsyncClient(trust_env=False) as session:
                client = AsyncTectonClient(server.url, READ_KEY, "prod", session)
                return await asyncio.gather(*(client.get_features(**FRAUD) for _ in range(10)))

        assert [response.result.features for response in asyncio.run(read())] == [FRAUD_VALUES] * 10

    @pytest.mark.parametrize(
        ("key", "change", "error", "word"),
        [
            (READ_KEY, {"feature_service_name": "fruad"}, NotFoundError, "fruad"),
            (READ_KEY, {"join_key_map": {"user_id": 1}}, BadRequestError, "payeeId"),
            (READ_KEY, {"join_key_map": {"user_id": "ann", "payeeId": 1}}, BadRequestError, "user_id"),
            (READ_KEY, {"join_key_map": {"user_id": [1, 2], "payeeId": 1}}, BadRequestError, "user_id"),
            (READ_KEY, {"request_context_map": {}}, BadRequestError, "amount"),
            (READ_KEY, {"request_context_map": {"amount": "lots"}}, BadRequestError, "amount"),
            ("unknown", {}, UnauthorizedError, "key"),
            (WRITE_KEY, {}, ForbiddenError, "key"),
        ],
    )
    def test_errors(self, connect, key, change, error, word):
        with pytest.raises(error, match=word):
            connect(key).get_features(**FRAUD | change)


class TestByHand:
    def test_either_spelling_of_a_field_under_any_content_type(self, server):
        options = {"include_names": True, "includeDataTypes": True, "includeSloInfo": False}
        body = json.dumps({"params": FRAUD | {"workspaceName": "prod", "metadata_options": options}})
        answer = server.post(
            "/api/v1/feature-service/get-features",
            body,
            Authorization=f"Tecton-key {READ_KEY}",
            Content_Type="application/x-www-form-urlencoded",
        )
        assert answer.json() == {"result": {"features": FRAUD_VALUES}, "metadata": {"features": FRAUD_FEATURES}}

    def test_null_stands_for_a_field_left_out(self, server):
        nulls = dict.fromkeys(["workspaceName", "requestContextMap", "metadataOptions", "requestOptions"])
        assert values(server, "plain", BIG, **nulls) == [3.0, "0", "2"]

    @pytest.mark.parametrize(("mode", "count"), [("UNSPECIFIED", 0), ("WALL_CLOCK_TIME", 0), ("LATEST_EVENT_TIME", 2)])
    def test_leading_edge(self, server, mode, count):
        options = {"aggregationLeadingEdge": f"AGGREGATION_MODE_{mode}"}
        assert values(server, "plain", BIG, requestOptions=options) == [3.0, str(count), "2"]

    def test_batch(self, server):
        rows = [
            {"joinKeyMap": {"user_id": BIG, "payeeId": "2"}, "requestContextMap": {"amount": 1.5}},
            {"request_context_map": {"amount": 1}, "join_key_map": {"payeeId": 404, "user_id": "2"}},
        ]
        results = [{"features": FRAUD_VALUES}, {"features": [2.0, "0", 0.5, "0", "2"]}]
        params = {"featureServiceName": "fraud", "requestData": rows}
        assert call(server, "get-features-batch", **params).json() == {"result": results}

        options = {"includeNames": True, "includeServingStatus": True, "includeSloInfo": True}
        metadata = call(server, "get-features-batch", **params, metadataOptions=options).json()["metadata"]
        assert [feature["name"] for feature in metadata["features"]] == [feature["name"] for feature in FRAUD_FEATURES]
        assert metadata["features"][1]["status"] == ["PRESENT", "MISSING_DATA"]
        assert [info["sloEligible"] for info in metadata["sloInfo"]] == [True, True]
        assert metadata["batchSloInfo"]["serverTimeSeconds"] > 0

    def test_batch_with_a_row_that_lacks_its_key(self, server):
        rows = [{"joinKeyMap": {"user_id": 2}}, {"joinKeyMap": {}}]
        call(server, "get-features-batch", featureServiceName="plain", requestData=rows).refuses(400, "user_id")

    def test_metadata_leaves_out_empty_lists(self, server):
        assert call(server, "metadata", featureServiceName="plain", workspaceName="prod").json() == {
            "featureServiceType": "DEFAULT",
            "inputJoinKeys": [{"name": "user_id", "dataType": INT64}],
            "featureValues": FRAUD_FEATURES[2:],
        }

    @pytest.mark.parametrize(
        ("change", "field"),
        [
            ({"featureServiceName": 7}, "featureServiceName"),
            ({"joinKeyMap": [1]}, "joinKeyMap"),
            ({"metadataOptions": {"includeNames": "perhaps"}}, "includeNames"),
            ({"requestOptions": {"aggregationLeadingEdge": "SOON"}}, "aggregationLeadingEdge"),
        ],
    )
    def test_bad_field_is_named(self, server, change, field):
        params = {"featureServiceName": "plain", "joinKeyMap": {"user_id": 2}}
        call(server, "get-features", **params | change).refuses(400, field)

    def test_unknown_path_and_service(self, server):
        call(server, "query-features").refuses(404)
        call(server, "metadata", featureServiceName="fruad").refuses(404, "fruad")


class TestIngest:
    """Each test has a user of its own."""

    @staticmethod
    def ingest(server, records, **fields):
        wrapped = {source: [{"record": record} for record in some] for source, some in records.items()}
        body = {"workspace_name": "prod", "records": wrapped} | fields
        return server.post("/ingest", body, Authorization=f"Tecton-key {WRITE_KEY}")

    @staticmethod
    def records(user, **login):
        payment = {"user_id": str(user), "ts": LATE, "amount": 1, "cents": "50"}
        return {"payments": [payment] * 2, "logins": [{"user_id": user, "ts": LATE, "deviceName": "phone"} | login]}

    def test_reads_see_the_records_of_every_source(self, server):
        answer = self.ingest(server, self.records(10), dry_run=False).json()
        assert answer["workspaceName"] == "prod"
        metrics = {entry.pop("featureViewName"): entry for entry in answer["ingestMetrics"]["featureViewIngestMetrics"]}
        assert metrics == {
            view: {"onlineRecordIngestCount": count, "offlineRecordIngestCount": count}
            for view, count in {"spend": "2", "kinds": "2", "cash": "2", "seen": "1"}.items()
        }
        assert values(server, "others", 10) == ["100", "1"]

    @pytest.mark.parametrize("field", ["dry_run", "dryRun"])
    def test_dry_run_only_validates(self, server, field):
        assert "ingestMetrics" in self.ingest(server, self.records(11), **{field: True}).json()
        assert "recordErrors" in self.ingest(server, self.records(11, ts="soon"), **{field: True}).json(400)
        assert values(server, "others", 11) == [None, "0"]

    @pytest.mark.parametrize(("login", "word"), [({"user_id": "ann"}, "user_id"), ({"ts": "2199-01-01"}, "max_future")])
    def test_bad_record_stores_none(self, server, login, word):
        answer = self.ingest(server, self.records(12, **login)).json(400)
        (error,) = answer["recordErrors"]
        assert error.keys() == {"featureViewName", "pushSourceName", "errorType", "errorMessage"}
        assert (answer["workspaceName"], error["pushSourceName"]) == ("prod", "logins")
        assert word in error["errorMessage"]
        assert values(server, "others", 12) == [None, "0"]

    def test_bad_request_stores_none(self, server):
        unknown_source = self.ingest(server, self.records(13) | {"lgoins": [{}]})
        malformed = server.post("/ingest", {"records": [1]}, Authorization=f"Tecton-key {WRITE_KEY}")
        for answer, word in [(unknown_source, "lgoins"), (malformed, "records")]:
            error = answer.json(404 if answer.status == 404 else 400)["requestError"]
            assert error.keys() == {"errorMessage", "errorType"}
            assert word in error["errorMessage"]
        assert values(server, "others", 13) == [None, "0"]
