"""Monthly bills and reminders for each tenant. It needs aiosqlite. In this folder:

uvicorn main:api

POST /tenants with a name and a zone signs up and signs in. The dashboard is at /scheduler/.
"""

import hashlib
import secrets
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from billing import monthly_bill, reminder_key, scheduler
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from models import Base, Invoice, Session, Tenant, engine
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from kalends import InvalidInput, NotFound, StateError
from kalends.web import create_app


@asynccontextmanager
async def lifespan(_: FastAPI):
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with scheduler.running():
        yield
    await engine.dispose()
    scheduler.close()


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def find_tenant(request: Request) -> Tenant | None:
    """The application's login, which the dashboard shares."""
    wanted = Tenant.token_digest == digest(request.cookies.get("token", ""))
    async with Session() as session:
        return await session.scalar(select(Tenant).where(wanted))


async def require_tenant(request: Request) -> Tenant:
    if tenant := await find_tenant(request):
        return tenant
    raise HTTPException(401, "sign in first")


SignedIn = Annotated[Tenant, Depends(require_tenant)]

api = FastAPI(lifespan=lifespan)
api.mount("/scheduler", create_app(scheduler, user=find_tenant))


class SignUp(BaseModel):
    name: str = Field(min_length=1)
    zone: str


@api.post("/tenants", status_code=201)
async def sign_up(form: SignUp, response: Response):
    token = secrets.token_urlsafe()
    try:
        # No tenant without a bill, and no bill without a tenant.
        async with Session.begin() as session:
            session.add(Tenant(name=form.name, token_digest=digest(token)))
            stored = await scheduler.aio.schedules.put(
                monthly_bill(form.name, form.zone), tx=session
            )
    except InvalidInput as error:
        raise HTTPException(422, str(error)) from error
    except IntegrityError as error:
        raise HTTPException(409, "that name is taken") from error
    response.set_cookie("token", token, httponly=True, samesite="lax")
    return {"first_bill": stored.next_at}


@api.get("/invoices")
async def invoices(tenant: SignedIn):
    async with Session() as session:
        own = select(Invoice).where(Invoice.tenant == tenant.name).order_by(Invoice.day)
        return list(await session.scalars(own))


@api.post("/invoices/{id}/pay", status_code=204)
async def pay(id: int, tenant: SignedIn):
    async with Session.begin() as session:
        invoice = await session.get(Invoice, id)
        if invoice is None or invoice.tenant != tenant.name:
            raise HTTPException(404, "no such invoice")
        invoice.paid = True
        with suppress(NotFound, StateError):  # The reminder has already gone out.
            await scheduler.aio.runs.cancel(reminder_key(invoice), tenant=tenant.name, tx=session)
