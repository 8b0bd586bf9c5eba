// Goes to any page, queue or exchange from the keyboard.

import { Layers, type LucideIcon, Split } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useSettled } from "../api/lists";
import { SELDOM_MS, useApi } from "../api/queries";
import { useMay } from "../api/session";
import type { Named, Page } from "../api/types";
import { go, linkTo } from "../route";
import { closeDialog, Modal } from "../ui/Dialog";
import { exchangeLink, Name, queueLink } from "../ui/Text";
import { SECTIONS } from "./pages";

interface Place {
  title: string;
  note: string;
  icon: LucideIcon;
  link: string;
}

function useNamed(list: string, text: string, most: number): Named[] {
  const params = { page: 1, page_size: most, name: useSettled(text), columns: "name,vhost" };
  const { data } = useApi<Page<Named>>(list, params, SELDOM_MS);
  return text && data ? data.items : [];
}

function usePlaces(text: string): Place[] {
  const may = useMay();
  const places = [
    ...SECTIONS.filter(({ role }) => may(role)).map(({ title, icon, page }) => {
      return { title, icon, note: "Page", link: linkTo(page) };
    }),
    ...useNamed("queues", text, 8).map((queue) => {
      const note = `Queue in ${queue.vhost}`;
      return { title: queue.name, icon: Layers, note, link: queueLink(queue) };
    }),
    ...useNamed("exchanges", text, 4).map((exchange) => {
      const note = `Exchange in ${exchange.vhost}`;
      return { title: exchange.name, icon: Split, note, link: exchangeLink(exchange) };
    }),
  ];
  // The server's answer may be for what was typed a moment ago.
  return places.filter(({ title }) => title.toLowerCase().includes(text.toLowerCase()));
}

export function Palette(): VNode {
  const [text, setText] = useState("");
  const [moves, setMoves] = useState(0);
  const places = usePlaces(text);
  const chosen = ((moves % places.length) + places.length) % places.length;

  function visit(place?: Place): void {
    if (!place) return;
    closeDialog();
    go(place.link);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "ArrowDown") setMoves(moves + 1);
    else if (event.key === "ArrowUp") setMoves(moves - 1);
    else if (event.key === "Enter" && !event.isComposing) visit(places[chosen]);
    else return;
    event.preventDefault();
  }

  return (
    <Modal label="Go to" kind="palette" onClose={closeDialog}>
      <input
        role="combobox"
        aria-label="Go to"
        aria-expanded
        aria-controls="places"
        aria-activedescendant={places.length > 0 ? `place-${chosen}` : undefined}
        placeholder="Go to a queue, an exchange or a page"
        spellcheck={false}
        value={text}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setMoves(0);
        }}
      />
      <ul id="places" role="listbox" aria-label="Places">
        {places.map((place, index) => (
          <li
            key={place.link}
            id={`place-${index}`}
            role="option"
            aria-selected={index === chosen}
            onClick={() => visit(place)}
          >
            <place.icon size={16} />
            <Name>{place.title}</Name>
            <small>{place.note}</small>
          </li>
        ))}
      </ul>
      {places.length === 0 && <small>Nothing has that name.</small>}
    </Modal>
  );
}
