import pytest

from appliance.config.settings import Settings
from appliance.embeddings.model import ModelError
from appliance.embeddings.remote_model import RemoteModel
from tests.connectors.stand_in import answering, stand_in


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"data": []}, "0 vectors for 1 texts"),
        ({"data": [{"embedding": "AAAA"}]}, "wrong shape"),
        ({"data": [{"embedding": [0, 0, 0]}]}, "all zeros"),
        (b"<html>", "wrong shape"),
        (answering(404, {"error": "no such model"}), "answered 404"),
        (answering(307, location="/elsewhere"), "answered 307"),
    ],
)
def test_a_services_wrong_answer_is_named(reply, cause):
    with stand_in() as service:
        service.replies["/v1/embeddings"] = reply
        with pytest.raises(ModelError, match=cause):
            RemoteModel(Settings(embeddings=f"{service.url}/v1", embeddings_model="m")).embed(["a secret"])
        assert service.asked == ["/v1/embeddings"]
