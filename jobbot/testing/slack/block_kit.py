"""Block Kit's shapes and limits, as a schema. Slack refuses unknown fields, and so does this."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

Id = Annotated[str, Field(min_length=1, max_length=255)]
Url = Annotated[str, Field(max_length=3000, pattern=r"^(https?://|mailto:)\S+$")]
ByType = Field(discriminator="type")


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PlainText(Shape):
    type: Literal["plain_text"]
    text: str = Field(min_length=1, max_length=3000)
    emoji: bool = True


class Mrkdwn(Shape):
    type: Literal["mrkdwn"]
    text: str = Field(min_length=1, max_length=3000)
    verbatim: bool = False


Text = Annotated[PlainText | Mrkdwn, ByType]


def up_to(most: int) -> AfterValidator:
    def check(text: PlainText | Mrkdwn) -> PlainText | Mrkdwn:
        if len(text.text) > most:
            raise ValueError(f"must be less than {most + 1} characters")
        return text

    return AfterValidator(check)


def require_distinct(name: str, ids: Iterable[str | None]) -> None:
    given = [each for each in ids if each]
    if len(given) != len(set(given)):
        raise ValueError(f"{name} already exists")


# Elements


class Confirm(Shape):
    title: Annotated[PlainText, up_to(100)]
    text: Annotated[Text, up_to(300)]
    confirm: Annotated[PlainText, up_to(30)]
    deny: Annotated[PlainText, up_to(30)]
    style: Literal["primary", "danger"] = "primary"


class Button(Shape):
    type: Literal["button"]
    text: Annotated[PlainText, up_to(75)]
    action_id: Id | None = None
    value: str | None = Field(None, min_length=1, max_length=2000)
    url: Url | None = None
    style: Literal["primary", "danger"] | None = None
    confirm: Confirm | None = None
    accessibility_label: str = Field("", max_length=75)


class Image(Shape):
    type: Literal["image"]
    alt_text: str = Field(min_length=1, max_length=2000)
    image_url: Url | None = None
    slack_file: dict[Literal["id", "url"], str] | None = Field(None, min_length=1, max_length=1)

    @model_validator(mode="after")
    def has_one_source(self) -> Self:
        if (self.image_url is None) == (self.slack_file is None):
            raise ValueError("must provide either image_url or slack_file")
        return self


# Rich text


class Styled(Shape):
    style: dict[Literal["bold", "italic", "strike", "code"], bool] = {}


class Words(Styled):
    type: Literal["text"]
    text: str = Field(min_length=1)


class Link(Styled):
    type: Literal["link"]
    url: Url
    text: str = ""
    unsafe: bool = False


class UserMention(Styled):
    type: Literal["user"]
    user_id: Id


class GroupMention(Styled):
    type: Literal["usergroup"]
    usergroup_id: Id


class ChannelMention(Styled):
    type: Literal["channel"]
    channel_id: Id


class Broadcast(Styled):
    type: Literal["broadcast"]
    range: Literal["here", "channel", "everyone"]


class Emoji(Styled):
    type: Literal["emoji"]
    name: Id
    unicode: str = ""


class Date(Styled):
    type: Literal["date"]
    timestamp: int
    format: str
    url: Url | None = None
    fallback: str = ""


Mention = UserMention | GroupMention | ChannelMention | Broadcast
Inline = Annotated[Words | Link | Mention | Emoji | Date, ByType]


class Paragraph(Shape):
    type: Literal["rich_text_section"]
    elements: list[Inline]


class Quote(Shape):
    type: Literal["rich_text_quote"]
    elements: list[Inline]
    border: Literal[0, 1] = 0


class Preformatted(Shape):
    type: Literal["rich_text_preformatted"]
    elements: list[Annotated[Words | Link, ByType]]
    border: Literal[0, 1] = 0


class List(Shape):
    type: Literal["rich_text_list"]
    style: Literal["bullet", "ordered"]
    elements: list[Paragraph]
    indent: int = Field(0, ge=0, le=8)
    offset: int = 0
    border: Literal[0, 1] = 0


# Blocks


class Block(Shape):
    block_id: Id | None = None


class Section(Block):
    type: Literal["section"]
    text: Text | None = None
    fields: list[Annotated[Text, up_to(2000)]] = Field([], max_length=10)
    accessory: Annotated[Button | Image, ByType] | None = None
    expand: bool = False

    @model_validator(mode="after")
    def says_something(self) -> Self:
        if not (self.text or self.fields):
            raise ValueError("must define either text or fields")
        return self


class Header(Block):
    type: Literal["header"]
    text: Annotated[PlainText, up_to(150)]


class Divider(Block):
    type: Literal["divider"]


class ImageBlock(Block, Image):
    title: Annotated[PlainText, up_to(2000)] | None = None


class Context(Block):
    type: Literal["context"]
    elements: list[Annotated[PlainText | Mrkdwn | Image, ByType]] = Field(
        min_length=1, max_length=10
    )


class Actions(Block):
    type: Literal["actions"]
    elements: list[Button] = Field(min_length=1, max_length=25)

    @model_validator(mode="after")
    def has_distinct_ids(self) -> Self:
        require_distinct("action_id", (button.action_id for button in self.elements))
        return self


class RichText(Block):
    type: Literal["rich_text"]
    elements: list[Annotated[Paragraph | Quote | Preformatted | List, ByType]] = Field(min_length=1)


class Layout(Shape):
    blocks: list[
        Annotated[Section | Header | Divider | ImageBlock | Context | Actions | RichText, ByType]
    ]

    @model_validator(mode="after")
    def has_distinct_ids(self) -> Self:
        require_distinct("block_id", (block.block_id for block in self.blocks))
        return self
