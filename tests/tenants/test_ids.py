"""Promise: no id of one tenant can equal or forge another's."""

from hypothesis import given
from hypothesis import strategies as st

from offturn.tenancy import id_range, plain, qualify, tenant_of

tenants = st.sampled_from([None, "a", "ab", "a.b"])
ids = st.text("ab.\ufdd0\ufdd1\U0010ffff", min_size=1, max_size=8)


@given(tenants, ids)
def test_a_qualified_id_gives_back_its_tenant_and_its_plain_id(tenant, id):
    qualified = qualify(tenant, id)
    assert (tenant_of(qualified), plain(qualified)) == (tenant, id)


@given(tenants, ids)
def test_a_tenants_range_holds_its_own_ids_and_no_others(tenant, id):
    first, beyond = (each.encode() for each in id_range("a"))
    assert (first <= qualify(tenant, id).encode() < beyond) == (tenant == "a")


def test_the_default_tenants_ids_are_stored_as_they_are():
    assert qualify(None, "ticket-1") == qualify("default", "ticket-1") == "ticket-1"
